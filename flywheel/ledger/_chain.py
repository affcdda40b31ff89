"""Checking the hash chain. It shows accidents and casual edits; it does not stop a forger."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from flywheel.ledger._codec import decode
from flywheel.ledger._events import Event
from flywheel.ledger._heads import Head, files_with_heads, heads_of
from flywheel.ledger._in_git import set_aside
from flywheel.ledger._layout import FLOOR, SINGLE, is_sharded, log_files
from flywheel.ledger._lines import GENESIS, REPAIR, is_fragment, is_json, line_hash, what_is_wrong

_BLOCK = 1 << 16  # bytes checked at a time; they stay in the processor's cache
_RESTORE = "restore the file from git or a backup"
_EXPLAIN = f"{_RESTORE}, or record why: flywheel log --reanchor --force --note WHY"
_RESEAL = "if that is meant, seal it again: flywheel log --shard"


class Break(msgspec.Struct, frozen=True, omit_defaults=True):
    file: str
    line: int
    reason: str
    fix: str
    prev: str = ""  # the record that is not where it should be; only such a break can be explained
    sha256: str = ""

    @property
    def kind(self) -> str:
        return "reordered" if self.reason.startswith("reordered") else "removed"

    def __str__(self) -> str:
        prev = f" (prev {self.prev[:12]})" if self.prev else ""
        return f"{self.file} line {self.line}: {self.reason}{prev}"


class Acknowledged(msgspec.Struct, frozen=True):
    file: str
    line: int
    reason: str
    session: str
    note: str

    def __str__(self) -> str:
        place = f"{self.file} line {self.line}"
        return f"acknowledged break at {place} ({self.reason}), by {self.session}: {self.note}"


class ChainReport(msgspec.Struct):
    lines: int = 0
    chained: int = 0
    first_chained: int = 0
    files: int = 0
    broken: Break | None = None  # the first break that nobody has acknowledged
    acknowledged: list[Acknowledged] = []
    torn: list[str] = []  # "<file> line <n>": appends that a crash cut short, which are no fault

    @property
    def intact(self) -> bool:
        return self.broken is None

    def document(self) -> dict[str, object]:
        """The protocol's JSON form."""
        broken = self.broken
        found = (
            {"break_prev": broken.prev, "file": broken.file, "break_reason": broken.reason}
            if broken
            else {}
        )
        return {
            "lines": self.lines,
            "chained": self.chained,
            "first_chained": self.first_chained,
            "break_line": broken.line if broken else 0,
            **found,
            "files": self.files,
            "acknowledged": self.acknowledged,
            "torn": self.torn,
        }


class _Link(msgspec.Struct, gc=False):
    kind: str = ""
    prev: str = ""


_decode_link = msgspec.json.Decoder(_Link).decode
_ABOUT_THE_CHAIN = frozenset(("reanchored", "sharded"))


def check_chain(home: Path, *, checkout: Path | None = None) -> ChainReport:
    """Check every file of the ledger in `home` from its bytes and its heads.

    If `home` is a copy, `checkout` is the original, whose git knows the other branches.
    """
    report = ChainReport()
    names = dict.fromkeys([*log_files(home), *sorted(files_with_heads(home))])
    walks = {name: _Walk(home, name, report) for name in names}
    breaks = [found for walk in walks.values() for found in walk.breaks]
    if cuts := [cut for walk in walks.values() for cut in walk.cuts]:
        elsewhere = set_aside(checkout or home, {cut.prev for cut in cuts})
        breaks += (cut for cut in cuts if cut.prev not in elsewhere)
    if is_sharded(home):
        breaks += _seal_breaks(walks[FLOOR].remarks if FLOOR in walks else [], walks[SINGLE].last)

    anchors = (e for walk in walks.values() for e in walk.remarks if e.kind == "reanchored")
    acks = {(e.file, e.break_prev, e.sha256, e.reason): e for e in anchors}
    for found in breaks:
        ack = acks.get((found.file, found.prev, found.sha256, found.kind))
        if not (ack and found.prev):
            report.broken = found
            break
        report.acknowledged.append(
            Acknowledged(found.file, found.line, found.kind, ack.session, ack.note)
        )
    return report


def _seal_breaks(remarks: list[Event], single_tail: str) -> Iterator[Break]:
    if not (seals := [event for event in remarks if event.kind == "sharded"]):
        yield Break(FLOOR, 1, f"no seal over {SINGLE}", _RESEAL)
    elif seals[-1].sha256 != single_tail:
        yield Break(FLOOR, 1, f"{SINGLE} has changed since it was sealed", _RESEAL)


class _Walk:
    """What one pass over one file finds. Its totals go to `report`."""

    def __init__(self, home: Path, name: str, report: ChainReport) -> None:
        self.breaks: list[Break] = []
        self.cuts: list[Break] = []  # heads that the file lacks
        self.remarks: list[Event] = []  # seals and acknowledgements
        self.last = ""  # the hash of the last record
        self._path, self._name, self._report = f"{home}/{name}", name, report
        self._start = "" if name == SINGLE else GENESIS
        self._number = 0
        self._jumps: list[tuple[int, Head]] = []  # lines that do not chain to the line before
        self._torn_after: set[str] = set()

        heads = heads_of(home, name)  # before the file, which a writer may be extending
        report.files += os.path.exists(self._path)
        for lines in self._blocks():
            if not self._skim(lines):
                for line in lines:
                    self._inspect(line)
        self._resolve([head for head in heads if head.hash != self.last])
        self.breaks.sort(key=lambda found: found.line)

    def _blocks(self) -> Iterator[list[bytes]]:
        if os.path.exists(self._path):
            with open(self._path, "rb", buffering=_BLOCK) as file:
                while lines := file.readlines(_BLOCK):
                    yield lines

    def _skim(self, lines: list[bytes]) -> bool:
        """Pass over `lines` if each is an ordinary record that chains to the one before."""
        try:
            links = list(map(_decode_link, lines))
        except (ValueError, RecursionError):
            return False
        prevs = [link.prev for link in links if link.kind not in _ABOUT_THE_CHAIN]
        first = self.last or self._start
        if not (first and lines[-1].endswith(b"\n")):
            return False
        hashes = list(map(line_hash, lines))
        if prevs != [first, *hashes[:-1]]:
            return False
        self._count(len(lines), self._number + 1, chained=True)
        self._number += len(lines)
        self.last = hashes[-1]
        return True

    def _inspect(self, line: bytes) -> None:
        self._number += 1
        if line.isspace():
            return
        if not line.endswith(b"\n"):
            self._note_torn(line)
            return
        try:
            event = decode(line)
        except ValueError as error:
            if is_fragment(line):
                self._note_torn(line)
            else:
                self._break(what_is_wrong(line, error), REPAIR)
            return
        if event.kind in _ABOUT_THE_CHAIN:
            self.remarks.append(event)
        self._count(1, self._number, chained=bool(event.prev))
        digest = line_hash(line)
        if self._start and not event.prev:
            self._break("the line has no prev", _RESTORE)
        elif self._start and not self.last and event.prev != GENESIS:
            self._break("the first line does not chain to the genesis", _RESTORE)
        # A union merge of two branches that each began this file has two first lines.
        elif event.prev not in (self.last, self._start):
            self._jumps.append((self._number, Head(digest, event.prev)))
        self.last = digest

    def _count(self, lines: int, first: int, *, chained: bool) -> None:
        self._report.lines += lines
        if chained:
            self._report.chained += lines
            self._report.first_chained = self._report.first_chained or first

    def _note_torn(self, line: bytes) -> None:
        self._report.torn.append(f"{self._name} line {self._number}")
        if not is_json(line):  # a whole record that only lacks its LF must still match its head
            self._torn_after.add(self.last or self._start)

    def _break(self, reason: str, fix: str) -> None:
        self.breaks.append(Break(self._name, self._number, reason, fix))

    def _resolve(self, heads: list[Head]) -> None:
        """A merge interleaves two chains, so a `prev` or a head may name any earlier line."""
        name = self._name
        wanted = {link.prev for _, link in self._jumps}.union(*heads)
        if not wanted:
            return
        found: dict[str, int] = {}
        for number, line in enumerate((line for lines in self._blocks() for line in lines), 1):
            if (digest := line_hash(line)) in wanted:
                found.setdefault(digest, number)

        for number, (digest, prev) in self._jumps:
            if prev not in found:
                reason, fix = "prev matches no earlier line", _EXPLAIN
            elif found[prev] > number:
                reason = (
                    f"reordered: line {number} chains to line {found[prev]}, which comes after it"
                    " (a git merge or an edit reordered the log; no record is missing)"
                )
                fix = "record why: flywheel log --reanchor --note WHY"
            else:
                continue
            self.breaks.append(Break(name, number, reason, fix, prev, digest))

        for digest, prev in heads:
            if digest not in found and prev not in self._torn_after:
                reason = "a record is missing: the file's tail was cut, or its last line edited"
                if not os.path.exists(self._path):
                    reason = "the file was deleted"
                number = found.get(prev, self._number) + 1
                self.cuts.append(Break(name, number, reason, _EXPLAIN, digest, digest))
