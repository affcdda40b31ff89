"""What `verify --log` must catch, and what git may do without an alarm."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import anyio
import pytest

from flywheel.errors import FlywheelError
from flywheel.ledger import Event, Reader, check_chain
from flywheel.ledger.writer import open_ledger


class Log:
    """The file that holds the events of task `a`."""

    def __init__(self, project, *, sharded):
        self.project = project
        if sharded:
            project.run("log", "--shard")
        self.name = "events/a.jsonl" if sharded else "events.jsonl"
        self.path = project.home / self.name
        self.add("one", "two", "three")

    def add(self, *notes, task="a"):
        for note in notes:
            self.project.run(
                "log", "--kind", "blocked", "--task", task, "--note", note, "--no-state"
            )

    def rewrite(self, change):
        self.path.write_bytes(b"".join(change(self.path.read_bytes().splitlines(keepends=True))))

    def commit(self):
        self.project.git("add", "-A")
        self.project.git("commit", "-qm", "Record")

    def verify(self, code=0, **options):
        return self.project.run("verify", "--log", code=code, **options).out


@pytest.fixture(params=["single", "sharded"])
def log(project, request):
    return Log(project, sharded=request.param == "sharded")


@pytest.fixture
def tracked(log):
    log.project.run("init", "--track")
    log.commit()
    return log


CUTS = {
    "the last line": lambda lines: lines[:-1],
    "everything": lambda lines: [],
    "into the line before": lambda lines: [lines[0], lines[1][:30]],
    "an edit": lambda lines: [*lines[:-1], lines[-1].replace(b"three", b"3")],
    "an edit saved without LF": lambda lines: [*lines[:-1], lines[-1].replace(b"three", b"3")[:-1]],
}


@pytest.mark.parametrize("cut", CUTS)
def test_a_cut_fails_until_it_is_explained_and_an_append_does_not_hide_it(log, cut):
    log.rewrite(CUTS[cut])
    assert f"{log.name} line" in log.verify(6)
    log.add("four")
    assert "--reanchor --force" in log.verify(6)
    assert "--force" in log.project.run("log", "--reanchor", "--note", "why", code=6).err
    log.project.run("log", "--reanchor", "--force", "--note", "my slip", "--session", "ada")
    assert "(removed), by ada: my slip" in log.verify()


def test_a_deleted_file_fails_even_once_it_is_begun_again(log):
    log.path.unlink()
    assert "the file was deleted" in log.verify(6)
    log.add("anew")
    log.verify(6)


@pytest.mark.parametrize(
    ("tear", "kept"),
    [
        (lambda lines: [*lines[:2], lines[2][:-20]], ["one", "two"]),
        (lambda lines: [*lines, b'{"kind": "no\xff'], ["one", "two", "three"]),
        (lambda lines: [*lines, b"\0" * 40], ["one", "two", "three"]),
    ],
)
def test_a_torn_line_is_named_and_the_next_record_is_whole(log, tear, kept):
    log.rewrite(tear)
    assert "torn line" in log.verify()
    log.add("four")
    assert "torn line" in log.verify()
    assert [event.note for event in log.project.events(task="a")] == [*kept, "four"]


def test_a_reorder_is_explained_without_force_and_an_intact_chain_is_not(log):
    run = log.project.run
    assert "intact" in run("log", "--reanchor", "--note", "why", code=6).err
    run("log", "--reanchor", code=2)
    run("log", "--reanchor", "--note", "why", "--task", "a", code=2)
    log.rewrite(lambda lines: [lines[0], lines[2], lines[1]])
    log.verify(6)
    run("log", "--reanchor", "--note", "merged by hand")
    assert "(reordered)" in log.verify()


def test_branches_stashes_merges_clones_and_crlf_raise_no_alarm(tracked):
    log, git = tracked, tracked.project.git
    git("switch", "-qc", "side")
    log.add("on the side")
    log.add("only here", task="b")
    log.commit()
    git("switch", "-q", "main")
    log.verify()
    log.add("on main")
    log.add("stashed", task="c")
    git("stash", "-qu")
    log.verify()
    git("stash", "pop", "-q")
    log.commit()
    git("merge", "-q", "--no-edit", "side")
    log.verify()
    git("switch", "-q", "--detach", "main~2")
    log.verify()
    git("switch", "-q", "main")
    git("clone", "-q", ".", log.project.scratch / "clone")
    log.verify(cwd=log.project.scratch / "clone")
    log.rewrite(lambda lines: [line.replace(b"\n", b"\r\n") for line in lines])
    log.verify()
    log.add("after all that")
    log.verify()


def test_git_does_not_excuse_a_cut_on_the_branch_that_had_the_record(tracked):
    git = tracked.project.git
    tracked.add("never committed")
    git("stash", "-q")
    git("stash", "pop", "-q")
    whole = tracked.path.read_bytes()
    git("reset", "-q", "--hard")
    tracked.verify(6)
    tracked.path.write_bytes(whole)
    tracked.commit()
    tracked.rewrite(lambda lines: lines[:-1])
    tracked.verify(6)
    tracked.commit()
    tracked.verify(6)


def test_git_leaves_an_uncommitted_set_up_its_ledger(project):
    log = Log(project, sharded=False)
    whole = log.path.read_bytes()
    for command in ["stash -qu", "stash -qu", "clean -qfd", "clean -qfd", "add -A"]:
        project.git(*command.split())
    assert log.path.read_bytes() == whole
    assert not project.git("status", "--porcelain")


def test_a_clone_hides_its_own_ledger_from_git(project):
    Log(project, sharded=False).commit()
    project.git("clone", "-q", ".", clone := project.scratch / "clone")
    project.run("log", "--kind", "note", "--note", "here", cwd=clone)
    assert not project.git("status", "--porcelain", ".flywheel", cwd=clone)


@pytest.mark.parametrize(
    ("line", "named"),
    [(b"<<<<<<< HEAD", "conflict marker"), (b"\xff\xfe", "not a"), (b'{"rc":"1"}', "not a")],
)
def test_every_command_names_a_damaged_line(log, line, named):
    log.rewrite(lambda lines: [lines[0], line + b"\n", *lines[1:]])
    commands = "status, state, run --all, log --kind note --note n, verify --all, verify --log"
    for command in commands.split(", "):
        result = log.project.run(*command.split(), code=6 if "--log" in command else 1)
        assert f"{log.name} line 2: " in (said := result.out + result.err)
        assert named in said
        assert "fix: " in said


def test_a_line_garbled_after_it_was_folded_is_named(log):
    state = Reader(log.project.home).state
    log.rewrite(lambda lines: [lines[0], b"x" + lines[1][1:], lines[2]])
    with pytest.raises(FlywheelError, match="line 2"):
        state.history("a")


def test_damaged_heads_locks_and_leases_are_ignored(log):
    home = log.project.home
    log.project.write({home / "leases/a.r1.json": "", home / "cache/state-4.msgpack": ""})
    for folder in ("heads", "locks", "leases", "cache"):
        for path in filter(Path.is_file, (home / folder).rglob("[!.]*")):
            path.write_bytes(b"\xff\0 junk" * 50)
    log.verify()
    log.add("four")
    log.verify()
    log.rewrite(lambda lines: lines[:-1])
    log.verify(6)


@pytest.mark.anyio
async def test_a_shard_that_cannot_be_written_fails_only_its_own_appends(tmp_path):
    async def plan(task):
        try:
            await ledger.append(Event(kind="planned", task=task))
        except FlywheelError:
            failed.append(task)

    failed = []
    async with open_ledger(tmp_path) as ledger:
        await ledger.shard()
        (tmp_path / "locks/t20.lock").mkdir()
        async with anyio.create_task_group() as group:
            for number in range(40):
                group.start_soon(plan, f"t{number}")
    assert failed == ["t20"]
    assert Reader(tmp_path).state.counts() == {"planned": 39}
    assert check_chain(tmp_path).intact


def test_a_backup_holds_whole_lines_and_restores(log):
    project, copy = log.project, log.project.scratch / "backups/monday"
    whole = log.path.read_bytes()
    log.rewrite(lambda lines: [*lines, b'{"ts":"20'])
    (project.home / "link").symlink_to(project.root)
    (project.home / "draft.tmp").touch()
    manifest = project.run("ledger", "backup", copy, "--json").json
    assert manifest == json.loads((copy / "flywheel-backup.json").read_text())
    assert {"link", "draft.tmp", "locks"} <= set(manifest["skipped"])
    assert (manifest["partial_tail_bytes"], manifest["chain"]["break_line"]) == (9, 0)
    entry = {"path": log.name, "size": len(whole), "sha256": sha256(whole).hexdigest()}
    assert entry in manifest["files"]
    assert "not empty" in project.run("ledger", "backup", copy, code=1).err
    assert "inside" in project.run("ledger", "backup", project.home / "copy", code=1).err

    log.add("later")
    shutil.copytree(copy / ".flywheel", project.home, dirs_exist_ok=True)
    assert log.path.read_bytes() == whole
    log.verify()
    log.rewrite(lambda lines: lines[:-1])
    assert "broken" in project.run("ledger", "backup", copy.with_name("tuesday")).err
