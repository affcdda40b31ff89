"""A fast-forward that stopped half way is taken back, and a person's changes are not."""

import time
from contextlib import closing

import pytest

from flywheel.repo import Repository, Worktree, unwind

pytestmark = pytest.mark.anyio


@pytest.fixture
def unwound(project):
    """Prepares a branch `new` ahead of the checkout. Calling it unwinds, and gives git's status."""
    project.commit({"edited": "one\ntwo\n", "removed": "x\n", "kind": "a file\n"})
    project.git("switch", "-qc", "new")
    project.git("rm", "-q", "removed", "kind")
    project.commit({"edited": "one\nthree\n", "deep/added": "added\n", "kind/inner": "x\n"})
    (project.root / "link").symlink_to("edited")
    project.git("add", "link")
    project.git("commit", "-qm", "Link")
    project.git("switch", "-q", "main")

    async def unwound(began_ns=0):
        with closing(Repository(project.root)) as repository:
            await unwind(Worktree(repository, project.root), "main", "new", began_ns=began_ns)
        return project.git("status", "--short", "-uall", "--", ":!.flywheel", ":!flywheel.md")

    return unwound


@pytest.mark.parametrize("edited", ["", "one\nth", "one\ntw"])
async def test_files_that_were_cut_short_are_taken_back(project, unwound, edited):
    (project.root / "removed").unlink()
    project.write({"edited": edited, "deep/added": "add"})
    assert await unwound() == ""
    assert not (project.root / "deep").exists()


async def test_so_is_everything_when_only_the_ref_did_not_move(project, unwound):
    project.git("read-tree", "-m", "-u", "main", "new")
    assert await unwound() == ""


async def test_what_a_person_wrote_since_stays(project, unwound):
    project.write({"edited": "one\nmine\n", "deep/added": "mine\n", "link": ""})
    assert (await unwound()).split() == ["M", "edited", "??", "deep/added", "??", "link"]


async def test_what_a_person_cut_or_removed_before_stays(project, unwound):
    (project.root / "removed").unlink()
    project.write({"edited": "one\n"})
    assert (await unwound(time.time_ns() + 10**9)).split() == ["M", "edited", "D", "removed"]
