"""What changed in git during an attempt, and whether the worker did it.

An attempt that left git alone is cleared by a few `stat` calls, and starts no process.
"""

import os
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec import Struct

from flywheel import files
from flywheel.factory.attempts import git_guard
from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import Site
from flywheel.protocol.owns import covers
from flywheel.protocol.phrases import some

_MOVE_HEAD = frozenset(
    "commit reset checkout switch merge rebase cherry-pick revert am pull update-ref bisect".split()
)
_STAGE = _MOVE_HEAD | frozenset("add stage rm mv restore apply update-index read-tree".split())
# what can change -> the verbs that change it
_VERBS = {
    "HEAD": _MOVE_HEAD,
    "branch": frozenset({"checkout", "switch", "branch", "symbolic-ref"}),
    "stash": frozenset({"stash"}),
    "tags": frozenset({"tag", "update-ref"}),
    "index": _STAGE,
}


class GitState(Struct, frozen=True):
    head: str
    branch: str
    stash: str
    index: str  # a stamp of the file
    staged: tuple[str, ...]
    tags: str  # names a listing, which all the attempts that saw these tags share


class GitChanges(NamedTuple):
    note: str = ""
    by_the_worker: bool = False


async def git_state(factory: Factory, site: Site, *, is_clean: bool = False) -> GitState:
    """`is_clean` promises that nothing is staged."""
    tree = site.tree
    head, stash = await factory.repo.resolve(tree.head_ref, "refs/stash")
    ref = files.text_of((tree.git_dir / "HEAD").read_bytes()).strip()
    return GitState(
        head=head,
        branch=ref.removeprefix("ref: refs/heads/") if ref.startswith("ref:") else "(detached)",
        stash=stash,
        index=_stamp(tree.git_dir / "index"),
        staged=() if is_clean else await _staged(site),
        tags=await _list_tags(factory, tree.common_dir),
    )


async def account_for(
    factory: Factory, task: str, site: Site, stem: str, before: GitState
) -> GitChanges:
    """Compare git with how it was at dispatch, and unstage what the worker staged."""
    index_is_same = _stamp(site.tree.git_dir / "index") == before.index
    after = await git_state(factory, site, is_clean=index_is_same)
    staged, unstaged = [], []
    if not index_is_same:
        staged = sorted(set(after.staged) - set(before.staged))
        if after.head == before.head:
            unstaged = sorted(set(before.staged) - set(after.staged))
    changes = list(_changes(factory, before, after))
    for how, names in (("staged", staged), ("unstaged", unstaged)):
        changes += [("index", f"{how} {some(_shown(names))}")] if names else []
    if not changes:
        return GitChanges()

    trees = {str(site.path), str(factory.paths.root)}
    ran = await anyio.to_thread.run_sync(git_guard.unguarded, stem, trees)
    tried = git_guard.refused(stem)
    blame = {what: _evidence(what, site, ran, tried) for what, _ in changes}
    notes = [
        f"{what}: {how} "
        + (f"(the worker's: {blame[what]})" if blame[what] else "(changed by another process)")
        for what, how in changes
    ]
    if blame.get("index") and (restored := await _unstage(factory, task, site, staged)):
        notes.append(f"index restored: {some(_shown(restored))}")
    return GitChanges("; ".join(notes), any(blame.values()))


def _evidence(what: str, site: Site, ran: set[str], tried: set[str]) -> str:
    """Why a change is the worker's, or "" if it need not be."""
    if verbs := ran & _VERBS[what]:
        return f"it ran git {', '.join(sorted(verbs))}"
    if site.is_ours and what == "index":
        return "the tree is its own"
    if site.is_ours and what == "HEAD" and tried:
        return f"it tried git {some(sorted(tried))}"
    return ""


def _changes(factory: Factory, before: GitState, after: GitState) -> Iterator[tuple[str, str]]:
    if before.head != after.head:
        yield "HEAD", f"{before.head[:7]} -> {after.head[:7] or '(none)'}"
    if before.branch != after.branch:
        yield "branch", f"{before.branch} -> {after.branch}"
    if before.stash != after.stash:
        yield "stash", f"{before.stash[:7] or '(none)'} -> {after.stash[:7] or '(none)'}"
    if before.tags != after.tags:
        old, new = (_read_tags(factory.paths.runs / state.tags) for state in (before, after))
        names = [f"+{name}" for name in new if new[name] != old.get(name)]
        if names := names + [f"-{name}" for name in old if name not in new]:
            yield "tags", some(names)


async def _staged(site: Site) -> tuple[str, ...]:
    """Names are Latin-1, which takes any bytes through JSON and back."""
    names = await site.tree.git.fields("diff", "--cached", "--name-only", "--no-renames", "-z")
    return tuple(name.decode("latin-1") for name in names)


def _shown(names: list[str]) -> list[str]:
    return [name.encode("latin-1").decode(errors="backslashreplace") for name in names]


async def _unstage(factory: Factory, task: str, site: Site, names: list[str]) -> list[str]:
    if not site.is_ours:  # the rest may be the user's, and staged work cannot be got back
        owns = factory.header(task).owns
        names = [name for name in names if covers(owns, *_shown([name]))]
    if not names or (site.tree.git_dir / "index.lock").exists():
        return []
    await site.tree.git.run(
        "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul",
        stdin="\0".join(names).encode("latin-1"),
    )  # fmt: skip
    return names


async def _list_tags(factory: Factory, git_dir: Path) -> str:
    """Git replaces a ref's file to change it, so its folder's stamp changes too."""
    places = [git_dir / "packed-refs", git_dir / "reftable"]
    places += (Path(folder) for folder, _, _ in os.walk(git_dir / "refs/tags"))
    stamps = " ".join(map(_stamp, places))
    listing = factory.paths.runs / "@tags" / sha256(stamps.encode()).hexdigest()[:16]
    if not listing.exists():
        done = await factory.repo.git.run(
            "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/tags"
        )
        files.replace(listing, done.stdout)
    return f"@tags/{listing.name}"


def _read_tags(listing: Path) -> dict[str, str]:
    lines = files.text_of(listing.read_bytes()).split("\n")
    return dict(line.split(" ") for line in lines if line)


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"
