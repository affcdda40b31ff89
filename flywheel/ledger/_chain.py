"""Checking the hash chain. It shows accidents and casual edits; it does not stop a forger."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import msgspec

from flywheel.ledger._codec import decode
from flywheel.ledger._events import Event
from flywheel.ledger._layout import FLOOR, SINGLE, is_sharded, log_files
from flywheel.ledger._lines import GENESIS, content, is_fragment


class Break(msgspec.Struct, frozen=True, omit_defaults=True):
    file: str
    line: int
    reason: str
    prev: str = ""  # set for a dangling `prev`, the only break that can be acknowledged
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


class _Link(msgspec.Struct, gc=False):
    kind: str = ""
    prev: str = ""


_decode_link = msgspec.json.Decoder(_Link).decode


def check_chain(home: Path) -> ChainReport:
    """Check every file of the ledger in `home` from its bytes alone."""
    check = _Check(home)
    breaks = [found for file in log_files(home) for found in check.walk(file)]
    if is_sharded(home):
        breaks += check.seal_breaks()
    report = check.report
    acks = {(e.file, e.break_prev, e.sha256, e.reason): e for e in check.anchors}
    for found in breaks:
        if not (ack := acks.get((found.file, found.prev, found.sha256, found.kind))):
            report.broken = found
            break
        report.acknowledged.append(
            Acknowledged(found.file, found.line, found.kind, ack.session, ack.note)
        )
    return report


class _Check:
    def __init__(self, home: Path) -> None:
        self.report = ChainReport()
        self.anchors: list[Event] = []
        self._home = home
        self._seal: Event | None = None
        self._single_tail = ""

    def walk(self, name: str) -> Iterator[Break]:
        path, report = self._home / name, self.report
        if not path.exists():
            return
        report.files += 1
        is_shard = name != SINGLE
        last = ""
        jumps: list[tuple[int, str, str]] = []  # lines that do not chain to the line before
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.isspace():
                    continue
                try:
                    if not line.endswith(b"\n"):
                        raise ValueError
                    link = _decode_link(line)
                    if link.kind == "reanchored":
                        self.anchors.append(decode(line))
                    elif link.kind == "sharded" and name == FLOOR:
                        self._seal = decode(line)
                except (ValueError, msgspec.DecodeError, RecursionError):
                    if is_fragment(line) or not line.endswith(b"\n"):
                        report.torn.append(f"{name} line {number}")
                    else:
                        yield Break(name, number, "not a record")
                    continue
                digest = sha256(content(line)).hexdigest()
                report.lines += 1
                if link.prev:
                    report.chained += 1
                    report.first_chained = report.first_chained or number
                if is_shard and not link.prev:
                    yield Break(name, number, "the line has no prev")
                elif is_shard and not last:
                    if link.prev != GENESIS:
                        yield Break(name, number, "the first line does not chain to the genesis")
                # A union merge of two branches that each began this shard has two first lines.
                elif link.prev not in (last, GENESIS if is_shard else ""):
                    jumps.append((number, link.prev, digest))
                last = digest
        if not is_shard:
            self._single_tail = last
        if jumps:
            yield from _dangling(path, name, jumps)

    def seal_breaks(self) -> Iterator[Break]:
        if self._seal is None:
            yield Break(FLOOR, 1, f"no seal over {SINGLE}")
        elif self._seal.sha256 != self._single_tail:
            yield Break(FLOOR, 1, f"{SINGLE} has changed since it was sealed")


def _dangling(path: Path, name: str, jumps: list[tuple[int, str, str]]) -> Iterator[Break]:
    """A merge interleaves two chains, so a `prev` may name any earlier line."""
    wanted = {prev for _, prev, _ in jumps}
    found: dict[str, int] = {}
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            if (digest := sha256(content(line)).hexdigest()) in wanted:
                found.setdefault(digest, number)
    for number, prev, digest in jumps:
        if prev not in found:
            yield Break(name, number, "prev matches no earlier line", prev, digest)
        elif found[prev] > number:
            reason = (
                f"reordered: line {number} chains to line {found[prev]}, which comes after it"
                " (a git merge or an edit reordered the log; no record is missing)"
            )
            yield Break(name, number, reason, prev, digest)
