"""Files in `cache/`. Whatever is wrong with one, it only counts as missing."""

from contextlib import suppress
from mmap import PROT_READ, mmap
from pathlib import Path
from typing import TypeVar
from zlib import crc32

import msgspec

from flywheel import files

T = TypeVar("T")

WORTH_SAVING = 500  # events or rows; working out fewer again is cheaper than saving them


def load(home: Path, name: str, shape: type[T]) -> T | None:
    with suppress(OSError, ValueError):
        with open(home / "cache" / name, "rb") as file:  # only ever replaced, so safe to map
            data = memoryview(mmap(file.fileno(), 0, prot=PROT_READ))
        if data[:4] == _checksum(data[4:]):
            return msgspec.msgpack.decode(data[4:], type=shape)
    return None


def save(home: Path, name: str, value: object) -> None:
    with suppress(OSError, OverflowError):  # a total may outgrow 64 bits
        data = msgspec.msgpack.encode(value)
        files.replace(home / "cache/.gitignore", "*\n")
        files.replace(home / "cache" / name, _checksum(data) + data)


def _checksum(data: bytes | memoryview) -> bytes:
    return crc32(data).to_bytes(4)
