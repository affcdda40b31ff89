"""`explain`, `logs` and `diff`."""

import shutil
from pathlib import Path

import pytest

from flywheel.streams import Context, Narrator
from tests.project import eventually, write

RECORDINGS = Path(__file__).parents[2] / "fixtures/streams"


def test_a_corrected_unit_can_be_read_from_start_to_end(project):
    first = [{"say": "Trying."}, {"shell": "exit 3"}, {"deny": "git push"}, write("a.txt", "no\n")]
    project.unit("a", first, [write("a.txt", "yes\n")], gate="grep -q yes a.txt")
    assert "has not run yet" in project.run("logs", "a", code=1).err
    assert "has not run yet" in project.run("diff", "a", code=1).err
    project.run("run", "a", "--land")

    story = project.run("explain", "a", "--json").json
    assert story["commit"] == project.git("rev-parse", "main")
    assert [[r["passed"] for r in a["readings"]] for a in story["attempts"]] == [[False], [True]]
    assert "`grep -q yes a.txt` failed (exit 1)" in project.run("explain", "a").out

    assert project.run("logs", "a", "r1").out.splitlines()[1:7] == [
        "Trying.",
        "> Bash exit 3",
        "! failed: Bash exit 3",
        "> Bash git push",
        "! denied: Bash git push",
        "> Write a.txt",
    ]
    assert project.run("logs", "a").out.startswith("- a c1 dispatched")
    assert "r1, c1" in project.run("logs", "a", "r7", code=1).err
    assert project.run("diff", "a").out.endswith("+yes\n")
    for command in ("explain", "logs", "diff"):
        assert "no task 'b'" in project.run(command, "b", code=1).err
        assert "no task" in project.run(command, "@landed", code=1).err
    assert "did you mean a?" in project.run("diff", "A", code=1).err


def test_logs_follow_a_running_agent_into_its_correction(project):
    go, out = project.scratch / "go", project.scratch / "out"
    first = [{"say": "Before."}, {"wait_for": go}, {"say": "After."}, write("a.txt", "no\n")]
    project.unit("a", first, [{"say": "Mended."}, write("a.txt", "yes\n")], gate="grep yes a.txt")
    with out.open("w") as file:
        follower = project.spawn("logs", "a", "-f", stdout=file)
    project.spawn("run", "a", "--land")
    eventually(lambda: "Before." in out.read_text())
    assert "After." not in out.read_text()
    go.touch()
    assert follower.wait() == 0
    said = [line for line in out.read_text().splitlines() if line.endswith(".")]
    assert [line for line in said if line != "Done."] == ["Before.", "After.", "Mended."]


def test_logs_hide_secrets_and_read_a_plain_program(project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2hunter2")
    command = ["sh", "-c", 'echo "key $DEPLOY_TOKEN"; echo oops >&2; printf unended']
    project.configure(
        workers=[{"name": "w", "adapter": "command", "model": "m", "command": command}]
    )
    project.unit("a")
    project.run("run", "a")
    lines = project.run("logs", "a").out.splitlines()
    assert lines[1:-1] == ["key [masked]", "unended", "- stderr: oops"]


@pytest.mark.parametrize("adapter", ["claude", "codex", "opencode", "pi"])
def test_every_recording_reads_the_same_however_it_arrives(adapter):
    def told(chunks):
        narrator = Narrator(Context(task="a", attempt="r1", adapter=adapter))
        return [p for chunk in chunks for p in narrator.feed(chunk)] + list(narrator.close())

    for path in (RECORDINGS / adapter).glob("*.jsonl"):
        data = path.read_bytes()
        assert told(data[at : at + 997] for at in range(0, len(data), 997)) == told([data])
    kinds = {
        passage.kind for passage in told([(RECORDINGS / adapter / "clean.jsonl").read_bytes()])
    }
    assert kinds == {"text", "call"}


def test_a_diff_shows_strays_and_outlives_the_tree(project):
    project.unit("a", [write("a.txt", "x\x1b[8mhidden\n"), write("stray.txt")])
    project.run("run", "a", "--worktree")
    shown = project.run("diff", "a")
    assert "+x\\x1b[8mhidden" in shown.out
    assert "b/stray.txt" in shown.out
    assert "outside the owns of a: stray.txt" in shown.err

    shutil.rmtree(project.tree("a"))
    diff = project.run("diff", "a", "--json").json
    assert (diff["source"], diff["paths"]) == ("branch", ["a.txt"])
    assert "+x\x1b[8mhidden" in diff["patch"]


def test_a_diff_in_the_users_checkout_holds_only_the_units_work(project):
    project.passed("a", worktree=False)
    project.write({"mine.txt": "x"})
    assert project.run("diff", "a", "--json").json["paths"] == ["a.txt"]
    project.commit({"a.txt": "x\n"})
    project.commit({"mine.txt": "x"})
    (project.root / "mine.txt").unlink()
    project.git("commit", "-qam", "Drop mine")
    project.run("land", "a", "--commit", "HEAD~2")
    diff = project.run("diff", "a", "--json").json
    assert (diff["source"], diff["paths"]) == ("landed", ["a.txt"])


def test_each_view_has_the_reading_for_which_the_merge_queue_sent_a_unit_back(project):
    project.unit("a", gate="test ! -e poison || { printf 'poi%s' soned; false; }")
    project.run("run", "--all")
    project.commit({"poison": "x"})
    project.run("run", "--all", "--land", "--corrections", 0, code=5)

    [attempt] = project.run("explain", "a", "--json").json["attempts"]
    assert f"see flywheel explain {attempt['batch']}" in project.run("explain", "a").out
    assert "failed (exit 1)" in project.run("explain", attempt["batch"]).out
    assert "poisoned" in project.run("report", "--out", "-").out
    assert "poisoned" in project.run("factory", "--keys", "enter").out
