"""A tree's submodules, taken from the root checkout's own where it has the commits."""

import os
from pathlib import Path

from flywheel.repo import Git, GitError, Worktree

# The slow way, which may need the network.
FROM_ORIGIN = (
    "git submodule --quiet sync --recursive && GIT_TERMINAL_PROMPT=0"
    " git -c core.hooksPath=/dev/null submodule update --init --recursive --checkout"
)


def has_any(tree: Path) -> bool:
    return (tree / ".gitmodules").is_file()


async def fill_from(root: Path, tree: Path) -> bool:
    """Check out the commits that the tree's index names. False if `root` cannot supply them."""
    git = Git(tree)
    entries = await git.fields("ls-files", "-z", "--stage")
    linked = {entry.partition(b"\t")[2] for entry in entries if entry.startswith(b"160000")}
    try:
        for setting in await git.fields("config", "-z", "--file", ".gitmodules", "--list"):
            key, _, path = map(os.fsdecode, setting.partition(b"\n"))
            if not key.endswith(".path") or os.fsencode(path) not in linked:
                continue
            if not (root / path / ".git").exists():
                return False
            name = key.removesuffix(".path")
            await git.run(
                "-c", f"{name}.url={root / path}", "-c", f"{name}.active=true",
                "-c", "protocol.file.allow=always",
                "submodule", "update", "--checkout", "--", path,
            )  # fmt: skip
            if has_any(tree / path) and not await fill_from(root / path, tree / path):
                return False
    except GitError:
        return False
    return True


async def clean(tree: Worktree) -> None:
    """Undo what the tree's last user did inside its submodules, which a reset does not enter."""
    if has_any(tree.path):
        await tree.git.run(
            "submodule", "--quiet", "foreach", "--recursive",
            "git reset -q --hard && git clean -q -ffd",
        )  # fmt: skip
