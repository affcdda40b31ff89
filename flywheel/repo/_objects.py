"""git's object store, through processes that stay open.

Calls block, as each is over sooner than a trip to a thread would be.
"""

import os
import re
import tempfile
from contextlib import ExitStack
from functools import cached_property
from typing import IO, NamedTuple

from flywheel.repo._git import Git, GitError
from flywheel.repo._server import Server

# A name that starts from a full id means the same for ever.
_TIMELESS = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?(?:\^\{(?:commit|tree)\})?")
_REMEMBERED = 10_000
_LISTINGS_AT_HAND = 16
_FOLDER = b"40000"


class Entry(NamedTuple):
    mode: bytes
    id: bytes


Listing = dict[bytes, Entry]


class Objects:
    def __init__(self, git: Git) -> None:
        self._names = Server(git, "cat-file", "--batch-check=%(objectname)")
        self._contents = Server(git, "cat-file", "--batch=%(objectname)")
        self._writers = {
            kind: Server(git, "hash-object", "-w", "-t", kind, "--no-filters", "--stdin-paths")
            for kind in ("commit", "tree")
        }
        self._known: dict[str, str] = {}
        self._listings: dict[str, Listing] = {}  # the least recently used first
        self._open = ExitStack()

    def close(self) -> None:
        for server in (self._names, self._contents, *self._writers.values()):
            server.close()
        self._open.close()
        vars(self).pop("_draft", None)

    def resolve(self, name: str) -> str:
        """The id that `name` stands for, or ""."""
        if name in self._known:
            return self._known[name]
        try:
            answer = self._names.ask(f"{name}\n".encode()) if name.isprintable() else b""
        except GitError:  # git dies of some malformed names, and outside a repository
            return ""
        if not answer or b" " in answer:
            return ""
        found = answer.decode()
        if _TIMELESS.fullmatch(name):
            self._remember(name, found)
        return found

    def read(self, id: str) -> bytes:
        end = os.urandom(8).hex() + "-"  # names no object, so git echoes it
        answer = self._contents.ask(f"{id}\n{end}\n".encode(), until=f"\n{end} missing\n".encode())
        found, _, content = answer.partition(b"\n")
        if found != id.encode():
            raise GitError("cat-file", f"there is no object {id}")
        return content

    def listing(self, tree: str) -> Listing:
        """The caller may change it."""
        if (listing := self._listings.pop(tree, None)) is None:
            row = rb"(?s)0*(\d+) ([^\0]+)\0(.{%d})" % (len(tree) // 2)
            listing = {name: Entry(mode, id) for mode, name, id in re.findall(row, self.read(tree))}
        self._keep_at_hand(tree, listing)
        return dict(listing)

    def write_tree(self, listing: Listing) -> str:
        order = sorted(listing, key=lambda name: name + b"/" * (listing[name].mode == _FOLDER))
        rows = (b"%s %s\0%s" % (listing[name].mode, name, listing[name].id) for name in order)
        self._keep_at_hand(tree := self._write("tree", b"".join(rows)), dict(listing))
        return tree

    def write_commit(self, tree: str, rest: bytes) -> str:
        commit = self._write("commit", f"tree {tree}\n".encode() + rest)
        self._remember(f"{commit}^{{tree}}", tree)
        return commit

    def combine(self, base: str, ours: str, theirs: str) -> str:
        """The tree with both sides' changes; "" if they meet in a path, which git must judge."""
        before, merged, other = map(self.listing, (base, ours, theirs))
        for name in {name for name, _ in before.items() ^ other.items()}:
            old, mine, new = before.get(name), merged.pop(name, None), other.get(name)
            if mine != old:
                if not (old and mine and new and old.mode == mine.mode == new.mode == _FOLDER):
                    return ""
                if not (folder := self.combine(old.id.hex(), mine.id.hex(), new.id.hex())):
                    return ""
                new = Entry(_FOLDER, bytes.fromhex(folder))
            if new:
                merged[name] = new
        return self.write_tree(merged) if merged else ""

    def _write(self, kind: str, content: bytes) -> str:
        draft = self._draft
        draft.seek(0)
        draft.write(content)
        draft.truncate()
        written = self._writers[kind].ask(os.fsencode(f"{draft.name}\n")).decode()
        self._remember(f"{written}^{{{kind}}}", written)
        return written

    @cached_property
    def _draft(self) -> IO[bytes]:
        return self._open.enter_context(tempfile.NamedTemporaryFile())

    def _keep_at_hand(self, tree: str, listing: Listing) -> None:
        self._listings[tree] = listing
        if len(self._listings) > _LISTINGS_AT_HAND:
            del self._listings[next(iter(self._listings))]

    def _remember(self, name: str, id: str) -> None:
        if len(self._known) >= _REMEMBERED:
            self._known.clear()
        self._known[name] = id
