"""Workers never write git, and are blamed for nobody else's writes."""

import shutil

import pytest

from tests.project import eventually, write

GIT = shutil.which("git")  # by its full path, it goes round the guard

READS = """\
status; -C . -c a.b=c log -1; diff HEAD; tag; tag -l 'v*'; branch --show-current; stash list;\
 config user.name; config --get user.name; remote -v; worktree list; --version; symbolic-ref HEAD"""
WRITES = """\
add -A; -C . -c a.b=c commit --allow-empty -m x; tag v1; branch side; stash; config user.name Eve;\
 checkout -b side; reset --hard; -c alias.ci=commit ci; branch -D main; symbolic-ref HEAD refs/x"""


def signals(project):
    return [event.note for event in project.events("signal") if event.signal == "git-write"]


def test_the_guard_passes_reads_and_other_repositories_and_refuses_writes(project):
    log, other = project.scratch / "log", project.scratch / "other repo"
    allowed = [*READS.split(";"), f"init '{other}'", f"-C '{other}' config a.b c"]
    refused = [*WRITES.split(";"), f"-C {project.root} tag v2"]
    script = "".join(f"git {words}; echo $? >>{log}\n" for words in allowed + refused)
    project.unit("a", write("a.txt"), {"shell": script})
    project.run("run", "a", "--land")
    assert log.read_text().split() == ["0"] * len(allowed) + ["1"] * len(refused)
    assert project.git("for-each-ref", "refs/tags", "refs/stash", "refs/heads/side") == ""
    assert not signals(project)


@pytest.mark.parametrize("where", [[], ["--worktree"]])
@pytest.mark.parametrize(
    "command, note",
    [
        ("add a.txt", "index restored: a.txt"),
        ("commit --allow-empty -m x", "HEAD: "),
        ("tag v1", "tags: +v1 (the worker's: it ran git tag)"),
        ("stash -u -- a.txt", "stash: "),
    ],
)
def test_a_write_that_goes_round_the_guard_is_signalled(project, where, command, note):
    project.unit("a", write("a.txt"), {"shell": f"{GIT} {command}"}, {"exit": 1})
    project.run("run", "a", *where, code=4)
    (signal,) = signals(project)
    assert note in signal
    assert note in project.events("finished")[0].note
    assert project.git("diff", "--cached", "--name-only", cwd=project.tree("a")) == ""


@pytest.mark.parametrize("where", [[], ["--worktree"]])
def test_the_user_and_other_units_are_not_taken_for_the_worker(project, where):
    go = project.scratch / "go"
    harmless = f"git add -A; {GIT} tag --list; {GIT} stash list; {GIT} status"
    project.unit("a", write("a.txt"), {"shell": harmless}, {"wait_for": go})
    project.unit("b", write("b.txt"), {"shell": f"{GIT} tag by-b"})
    running = project.spawn("run", "a", *where)
    eventually(lambda: project.events("started"))

    project.run("run", "b", "--land", code=6)
    project.run("run", "b", "--land", "--allow-untriaged", "only a tag")
    project.commit({"mine.txt": "1\n"})
    project.git("tag", "v1")
    project.write({"mine.txt": "2\n"})
    project.git("stash", "-q")
    project.write({"staged.txt": ""})
    project.git("add", "staged.txt")
    go.touch()

    assert running.wait() == 0
    assert [e.task for e in project.events("signal") if e.signal == "git-write"] == ["b"]
    assert "+v1 (changed by another process)" in project.events("finished", "a")[0].note
    assert project.git("diff", "--cached", "--name-only") == "staged.txt"
    project.verify()
