"""Whether a shard's bytes are what was written: fork hashes, conflict markers and torn ends."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from flywheel.aidlc._findings import Finding, numbered, warning
from flywheel.aidlc._format import Block, conflict_markers
from flywheel.aidlc._trails import Shard, Trail


def prefix_hashes(data: bytes, lengths: Iterable[int]) -> dict[int, str]:
    """The SHA-256 of the first so many bytes, in one pass. Lengths past the end are left out."""
    hashes, running, done = {}, sha256(), 0
    for length in sorted(length for length in lengths if 0 <= length <= len(data)):
        running.update(memoryview(data)[done:length])
        hashes[length], done = running.hexdigest(), length
    return hashes


def broken_forks(data: bytes, forks: list[Block]) -> list[Block]:
    """The AUDIT_FORKED rows whose hash is not that of the start of `data`."""
    boundaries = [parse_count(fork.get("Fork Boundary")) for fork in forks]
    hashes = prefix_hashes(data, boundaries)
    pairs = zip(forks, boundaries, strict=True)
    return [fork for fork, end in pairs if hashes.get(end) != fork.get("Source Audit Hash")]


def parse_count(text: str) -> int:
    """-1 if `text` is no count."""
    return int(text) if text.isdecimal() and len(text) < 19 else -1


def fork_hashes(trail: Trail) -> Iterator[Finding]:
    for shard in trail.shards:
        forks = [block for block in shard.blocks if block.event == "AUDIT_FORKED"]
        if suspects := broken_forks(shard.data, forks):
            yield from _explain(shard, suspects)


def _explain(shard: Shard, suspects: list[Block]) -> Iterator[Finding]:
    broken = broken_forks(shard.as_written, suspects)
    for fork in broken:
        message = (
            f"the shard changed before the fork of {fork.get('Bolt slug')}: its first"
            f" {fork.get('Fork Boundary')} bytes no longer have the Source Audit Hash"
        )
        yield Finding("fail", "fork-hash", message, fork.file, fork.line)
    if len(broken) < len(suspects):
        message = "fork hashes hold only once CRLF, a BOM or a formatter's blank lines are undone"
        yield warning("reformatted", message, suspects[0])


def damage(trail: Trail) -> Iterator[Finding]:
    for shard in trail.shards:
        for line in numbered(shard.text, conflict_markers(shard.text)):
            message = "a git conflict marker; keep the blocks of both sides and delete the markers"
            yield Finding("fail", "conflict-marker", message, str(shard.path), line)
        if shard.torn:
            yield warning("torn", "the last block is cut short, and is left out", shard.torn)
        elif not shard.blocks:
            yield Finding(
                "warning", "empty", f"{shard.path.name} has no blocks", str(shard.path), 0
            )
    for path, error in trail.unread.items():
        yield Finding("warning", "unread", error.problem, str(path), 0)
