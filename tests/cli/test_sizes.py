"""Input past a limit in docs/sizes.md is refused with that limit, and nothing is recorded."""

import os

import pytest

from tests.aidlc import shards

MIB = 1 << 20
HEADER = "owns: README.md\ngate: true\n"


def refusal(project, *args):
    error = project.refused("", *args, code=1)
    assert "fix:" in error
    return error


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        (["plan"], 4),
        (["lint"], 4),
        (["plan", "--list"], 4),
        (["log", "--json"], 32),
        (["aidlc", "append-batch", "shard.md"], 32),
        (["aidlc", "verify"], 512),
        (["aidlc", "seal"], 512),
    ],
)
def test_a_file_of_too_many_bytes(project, command, limit):
    path = project.scratch / "big.md"
    path.write_text(shards.TITLE)
    os.truncate(path, limit * MIB + 1)
    assert f"is over {limit} MiB" in refusal(project, *command, path)


def test_input_without_an_end(project):
    assert "is over 32 MiB" in refusal(project, "log", "--json", "/dev/zero")


def test_a_config_of_too_many_bytes(project):
    path = project.home / "config.json"
    path.write_text(path.read_text().ljust(MIB))
    project.run("config", "show")
    path.write_text(path.read_text() + " ")
    assert "is over 1 MiB" in refusal(project, "config", "show")


@pytest.mark.parametrize(
    ("command", "start", "line", "count", "limit"),
    [
        (["plan"], HEADER, "\n", 50_000, "over 50000 lines"),
        (["plan", "--list"], "- [ ] A", "\r", 50_001, "over 50000 lines"),
        (["plan"], HEADER + "owns: ", "a,", 50_000, "over 100000 characters"),
        (["plan", "--list"], "- [ ] A\n", "\n", 50_000, "over 50000 lines"),
        (["plan", "--list"], "", "- [ ] A\n", 5001, "over 5000 open items"),
        (["log", "--json"], "", '{"kind":"note","note":"n"}\n', 100_001, "over 100000 lines"),
    ],
)
def test_a_file_of_too_many_parts(project, command, start, line, count, limit):
    path = project.scratch / "many.md"
    path.write_text(start + line * count)
    assert limit in refusal(project, *command, path)


def test_a_header_is_held_to_its_limit_where_nothing_is_linted(project):
    path = project.scratch / "long.md"
    path.write_text(HEADER + "owns: " + "a," * MIB)
    command = ("log", "--task", "t", "--kind", "planned", "--brief", path)
    assert "over 100000 characters" in refusal(project, *command)
    result = project.run("lint", path, code=1)
    assert "over 100000 characters" in result.out + result.err
