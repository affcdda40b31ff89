"""The user's list of repositories, and the ledgers in each."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from flywheel import files
from flywheel.errors import FlywheelError
from flywheel.ledger import log_files
from flywheel.paths import HOME, POOL_MARKER, Paths
from flywheel.repo import Git


class Root(msgspec.Struct):
    name: str
    path: str


class _Registry(msgspec.Struct):
    version: int = 1
    roots: list[Root] = []


def registry_file() -> Path:
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.config"
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or usual).expanduser()
    return Path(os.environ.get("FLYWHEEL_FLEET") or folder / "flywheel/fleet.json").resolve()


def roots() -> list[Root]:
    path, fix = registry_file(), "correct it, or delete it and add the repositories again"
    try:
        registry = msgspec.json.decode(files.text_of(path.read_bytes()), type=_Registry)
    except FileNotFoundError:
        return []
    except msgspec.DecodeError as error:
        raise FlywheelError(f"{path} is not a fleet: {error}", fix=fix) from error
    if registry.version != 1:
        raise FlywheelError(f"{path} has version {registry.version}, not 1", fix=fix)
    return registry.roots


def add_root(path: str | os.PathLike[str], name: str = "") -> Root:
    """Adding the same one again changes nothing."""
    folder = Paths.find(path).root
    new = Root(name or folder.name, str(folder))
    if not (new.name + new.path).isprintable():
        raise FlywheelError(f"{new.name!r} at {new.path!r} is not plain text", fix="rename it")
    with _editing() as known:
        if same := next((root for root in known if root.path == new.path), None):
            if name not in ("", same.name):
                problem = f"{folder} is in the fleet as {same.name}"
                raise FlywheelError(problem, fix=f"flywheel fleet remove {same.name}")
            return same
        if any(root.name == new.name for root in known):
            raise FlywheelError(f"the fleet has another {new.name}", fix="add --name NAME")
        known.append(new)
    return new


def remove_root(name: str) -> Root:
    with _editing() as known:
        if not (root := next((root for root in known if root.name == name), None)):
            raise FlywheelError(f"the fleet has no {name!r}", fix="see `flywheel fleet list`")
        known.remove(root)
    return root


@contextmanager
def _editing() -> Iterator[list[Root]]:
    path = registry_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield (known := roots())
        files.replace(path, msgspec.json.format(msgspec.json.encode(_Registry(1, known))) + b"\n")


def side_ledgers(root: Path) -> dict[Path, str]:
    """The repository's other working trees that have a ledger of their own, each with its kind."""
    found = dict.fromkeys(_git_worktrees(root), "git-worktree")
    for folder, kind in ((HOME, "flywheel-worktree"), (".claude", "claude-worktree")):
        found |= {tree.resolve(): kind for tree in (root / folder).glob("worktrees/*")}
    return {
        tree: kind
        for tree, kind in sorted(found.items())
        if tree != root and not (tree.parent / POOL_MARKER).exists() and _has_a_ledger(tree)
    }


def _git_worktrees(root: Path) -> Iterator[Path]:
    with Git(root).spawn("worktree", "list", "--porcelain", "-z") as git:
        listing, _ = git.communicate()
    for field in listing.split(b"\0"):
        if field.startswith(b"worktree "):
            yield Path(os.fsdecode(field.removeprefix(b"worktree "))).resolve()


def _has_a_ledger(tree: Path) -> bool:
    with suppress(OSError, FlywheelError):
        return any((tree / HOME / name).exists() for name in log_files(tree / HOME))
    return False
