"""git and gh, as flywheel uses them. The repository's hooks never run in these calls."""

from flywheel.repo._gh import Gh, GhError
from flywheel.repo._git import REPOSITORY_VARIABLES, Git, GitError, held_by_git, shown
from flywheel.repo._repository import Change, Merge, Repository
from flywheel.repo._retry import patiently
from flywheel.repo._unwinding import unwind
from flywheel.repo._worktree import Snapshot, Worktree

__all__ = [
    "REPOSITORY_VARIABLES",
    "Change",
    "Gh",
    "GhError",
    "Git",
    "GitError",
    "Merge",
    "Repository",
    "Snapshot",
    "Worktree",
    "held_by_git",
    "patiently",
    "shown",
    "unwind",
]
