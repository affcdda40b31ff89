"""Seals: a chained side file that pins what a shard held, and leaves it free to grow."""

from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import msgspec

from flywheel import files
from flywheel.aidlc._findings import Finding
from flywheel.aidlc._format import SEPARATOR
from flywheel.aidlc._integrity import damage, prefix_hashes
from flywheel.aidlc._trails import SEAL, Shard, Trail, read, seal_of
from flywheel.aidlc._writer import locked, now
from flywheel.errors import Refusal


class Seal(msgspec.Struct, frozen=True):
    """One line of a side file. It covers the shard as it was written, whatever its line ends."""

    timestamp: str
    bytes: int
    sha256: str
    prev: str  # the `id` of the line before

    @property
    def id(self) -> str:
        return sha256(msgspec.json.encode(self)).hexdigest()


class _Broken(Exception):
    pass


def seal(path: Path) -> dict[Path, Seal]:
    """Seal every shard under `path` that has grown, and return the latest seal of each."""
    shards = []
    for trail in read(path):
        for finding in (*seals(trail), *damage(trail)):
            if finding.level == "fail":
                raise _refusal(finding.rule, f"{finding.file}: {finding.message}")
        shards += [shard.path for shard in trail.shards]
    return {shard: _seal(shard) for shard in shards}


def _seal(path: Path) -> Seal:
    side = seal_of(path)
    with locked(path) as file:
        shard = file.read()
        try:
            chain = _checked(side, shard) if side.exists() else []
        except _Broken as error:
            raise _refusal("seal", f"{path}: {error}") from None
        # Only as far as the last separator, since a formatter may yet change a torn block.
        data = b"".join(shard.as_written.rpartition(SEPARATOR.encode())[:2])
        if not chain or chain[-1].bytes < len(data):
            prev = chain[-1].id if chain else ""
            chain.append(Seal(now(), len(data), sha256(data).hexdigest(), prev))
            files.replace(side, msgspec.json.Encoder().encode_lines(chain), durable=True)
    return chain[-1]


def _refusal(rule: str, problem: str) -> Refusal:
    return Refusal(rule, problem, fix="restore the file from git, then seal it")


def seals(trail: Trail) -> Iterator[Finding]:
    shards = {shard.path: shard for shard in trail.shards}
    for side in trail.seals:
        path = side.with_name(side.name.removesuffix(SEAL))
        try:
            _checked(side, shards.get(path))
        except _Broken as error:
            yield Finding("fail", "seal", str(error), str(path), 0)


def _checked(side: Path, shard: Shard | None) -> list[Seal]:
    if not shard:
        raise _Broken("the shard was sealed, and is gone or unreadable")
    try:
        chain = msgspec.json.Decoder(Seal).decode_lines(files.text_of(side.read_bytes()))
    except msgspec.DecodeError as error:
        raise _Broken(f"{side.name} cannot be read: {error}") from None
    if not chain:
        raise _Broken(f"{side.name} was emptied")
    data = shard.as_written
    hashes = prefix_hashes(data, (link.bytes for link in chain))
    prev, intact = "", 0
    for number, link in enumerate(chain, 1):
        if link.prev != prev:
            raise _Broken(f"{side.name} was edited: line {number} does not follow the one before")
        if hashes.get(link.bytes) != link.sha256:
            how = "edited" if link.bytes in hashes else "cut or shortened"
            line = data.count(b"\n", 0, intact) + 1
            raise _Broken(f"{how}, at line {line} or later, since the seal of {link.timestamp}")
        prev, intact = link.id, link.bytes
    return chain
