"""What a check reports."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from flywheel.aidlc._format import Block

Level = Literal["fail", "inconclusive", "warning"]


class Finding(Struct, gc=False):
    level: Level
    rule: str
    message: str
    file: str
    line: int  # 0 for the file as a whole
    count: int = 1  # of the rows that show it; `line` is the first


def warning(rule: str, message: str, block: Block) -> Finding:
    return Finding("warning", rule, message, block.file, block.line)


def numbered(text: str, offsets: Iterable[int]) -> Iterator[int]:
    """The line of each of some rising offsets."""
    line, done = 1, 0
    for offset in offsets:
        line += text.count("\n", done, offset)
        done = offset
        yield line
