"""This version opens whatever an earlier one wrote, loses none of it, and can go on from there."""

import json
import shutil
from pathlib import Path

import pytest

from flywheel.ledger import decode
from flywheel.protocol.brief import parse_header

FOLDERS = sorted((Path(__file__).parents[2] / "fixtures/formats").glob("[0-9]*"))
LAYOUTS = {"single": ["single"], "sharded": ["single", "sharded"]}


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture(params=LAYOUTS)
def old(request, folder, project):
    bundle = folder / "repo.bundle"
    project.git("fetch", "-q", "--update-head-ok", bundle, "+refs/*:refs/*")
    project.git("reset", "-q", "--hard")
    for part in LAYOUTS[request.param]:
        shutil.copytree(folder / part, project.home, dirs_exist_ok=True)
    return project


def holds(new, old):
    """Whether `new` says all that `old` does. It may say more."""
    match old:
        case dict():
            return all(key in new and holds(new[key], value) for key, value in old.items())
        case list():
            return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_every_key_of_every_event_is_understood(folder):
    lines = [line for log in folder.rglob("*.jsonl") for line in log.read_bytes().splitlines()]
    kinds = {decode(line, strict=True).kind for line in lines}
    assert len(kinds) >= 48


def test_an_old_project_means_what_it_did_and_work_goes_on(old):
    state, config = (json.loads((old.home / f"{n}.json").read_text()) for n in ("state", "config"))
    assert holds(old.run("state").json, state)
    assert holds(old.run("config", "show").json, config)
    for plan in {e.task: e for e in old.events() if e.kind in ("planned", "amended")}.values():
        assert parse_header((old.root / plan.brief).read_bytes()) == plan.header
        assert plan.task in old.run("explain", plan.task).out
    old.verify()
    assert old.run("stats", "--json").json["counts"] == state["counts"]
    assert "cut-off" in old.run("factory", "--once").out
    old.run("report", "--out", page := old.scratch / "report.html")
    assert "It is wrong" in page.read_text()

    assert "+half" in old.run("checkpoint", "diff", "cut-off").out
    old.configure(workers=[old.agent.worker()], staffing={}, worktree={"root": "../trees"})
    old.run("checkpoint", "restore", "cut-off")
    assert [path.read_text() for path in old.scratch.glob("trees/*/*/cut-off.txt")] == ["half\n"]

    old.unit("new")
    old.run("run", "new", "--land")
    old.verify()


def test_an_old_head_still_shows_a_cut(old):
    log = old.home / "events.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-1]))
    old.run("verify", "--log", code=6)
