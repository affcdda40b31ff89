import random
import subprocess
from contextlib import closing

import pytest

from flywheel.repo import Repository

PATHS = ["a", "a.b", "a-", "d/a", "d/b", "d/e/a", "d/e/b", "d.x", "e/a", "e/b", "é \n"]


def edited(files, dice):
    files = dict(files)
    for _ in range(dice.randint(1, 2)):
        path, other = dice.sample(PATHS, 2)
        match dice.choice(["write", "write", "delete", "rename", "move folder"]):
            case "write":
                files[path] = f"{dice.random()}\n"
            case "delete":
                files.pop(path, None)
            case "rename" if path in files:
                files[other] = files.pop(path)
            case "move folder":
                old = dice.choice(["d/", "d/e/", "e/"])
                files = {name.replace(old, "moved/", 1): text for name, text in files.items()}
    return files


def commit(branch, files, parent=""):
    """In the language of `git fast-import`."""
    lines = [f"commit refs/heads/{branch}", "committer A <a@a> 0 +0000", "data 0"]
    lines += [f"from refs/heads/{parent}", "deleteall"] if parent else []
    for name, text in files.items():
        quoted = name.replace("\n", "\\n")
        lines += [f'M 100644 inline "{quoted}"', f"data {len(text.encode())}", text]
    return "\n".join([*lines, ""])


@pytest.mark.anyio
@pytest.mark.parametrize("ids", ["sha1", "sha256"])
async def test_a_replay_is_what_git_would_merge(tmp_path, ids):
    """Also where no git merges: when the two sides meet in no path."""

    def git(*args, **options):
        return subprocess.run(
            ["git", *args], cwd=tmp_path, capture_output=True, text=True, **options
        )

    dice, script, cases = random.Random(ids), "", range(40)
    for case in cases:
        base = {path: f"{path}\n" * 9 for path in dice.sample(PATHS, 6)}
        script += commit(f"base{case}", base)
        for side in ("ours", "theirs"):
            script += commit(f"{side}{case}", edited(base, dice), f"base{case}")
    git("init", f"--object-format={ids}", check=True)
    git("fast-import", input=script, check=True)

    outcomes = set()
    with closing(Repository(tmp_path)) as repo:
        for case in cases:
            merge = await repo.replay(f"base{case}", f"theirs{case}", f"ours{case}")
            by_git = git("merge-tree", "--write-tree", f"ours{case}", f"theirs{case}")
            assert bool(merge.conflicts) == bool(by_git.returncode)
            assert merge.conflicts or merge.tree == by_git.stdout.strip()
            outcomes.add(by_git.returncode)
    assert outcomes == {0, 1}
    git("fsck", "--strict", check=True)
