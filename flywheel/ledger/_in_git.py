"""The ledger and git: keeping it out, and telling git's moves of a committed one from cuts."""

import os
from collections.abc import Iterator
from pathlib import Path

from flywheel import files
from flywheel.ledger._layout import SHARDS, SINGLE
from flywheel.ledger._lines import line_hash

# It ignores itself too. Otherwise `git stash -u`, `git clean` or a switch to an older branch
# would take it away, and leave the ledger open to the next such command.
IGNORE_ALL = """\
*
!.gitattributes
!config.json
!briefs/
!briefs/**
briefs/*.c[0-9]*.delta.txt
briefs/*.land-delta.txt
"""
_PATCH = "--patch --unified=0 --text --no-color --no-ext-diff --no-textconv --no-renames".split()
# A hook sets these, relative to the top of the checkout.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def ignore_if_new(home: Path) -> bool:
    """Hide a ledger that has not begun from git, as in a fresh clone. False if it had begun."""
    if any((home / name).exists() for name in (".gitignore", SINGLE, SHARDS)):
        return False
    files.replace(home / ".gitignore", IGNORE_ALL)
    return True


def set_aside(home: Path, hashes: set[str]) -> set[str]:
    """Those of these absent records that belong to a stash or another branch, not to this one."""
    elsewhere = "log --all --reflog --full-history --root --diff-merges=first-parent --format="
    found = hashes.intersection(_changed(home, b"+", f"{elsewhere} --ignore-missing --not HEAD"))
    return found and found.difference(_changed(home, b"-", "diff-index HEAD"))


def _changed(home: Path, sign: bytes, command: str) -> Iterator[str]:
    """The hashes of the ledger's lines that a git command shows as added, or as removed."""
    import subprocess  # seldom needed, and slow to import

    with subprocess.Popen(
        ["git", *command.split(), *_PATCH, "--", SINGLE, SHARDS],
        cwd=home,
        env={name: value for name, value in os.environ.items() if name not in _LOCATING},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as git:
        yield from (line_hash(line[1:]) for line in git.stdout or () if line.startswith(sign))
