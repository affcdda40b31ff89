"""A shard's text to blocks, and fields to a block's text. No I/O."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from sys import intern

from msgspec import Struct

from flywheel.ledger import SECOND, format_ts, instant

TITLE = "# AI-DLC Audit Log\n"
SEPARATOR = "\n---\n"
KEY = r"[A-Za-z][A-Za-z0-9 ._()/-]*"
LINE_BREAK = re.compile("\r\n|[\r\n\u2028\u2029]")

# A pattern that starts with a literal is found far faster than one that starts with `^`, so every
# block's text starts with a line break.
_LABEL = r"\n(?:- )?\*\*({})\*\*:"
_FIELD = re.compile(_LABEL.format(KEY) + "(.*)")
_KEYS = re.compile(_LABEL.format(KEY))
_EVENT = re.compile(_LABEL.format("Event") + "(.*)")
_TIMESTAMP = re.compile(_LABEL.format("Timestamp") + "(.*)")
_USUAL_START = re.compile(r"\n(\n*)## .*\n+\*\*Timestamp\*\*: (\S+)\n\*\*Event\*\*: (\S+)\n")
_HEADING = re.compile(r"\n## +(.*)")
_END_OF_BLOCK = re.compile(r"\n---[ \t]*(?=\n|\Z)")
_CONFLICT_MARKER = re.compile(r"\n(?:(?:<{7}|>{7}|\|{7})(?: .*)?|={7})(?=\n|\Z)")
_BLANKS = " \t"


class Block(Struct, gc=False):
    """One entry of a shard. Its fields are parsed when asked for, as most never are."""

    event: str | None  # None for a note
    timestamp: str
    second: int  # the latest time so far in its shard, within which position decides
    file: str
    line: int
    text: str

    @property
    def heading(self) -> str:
        match = _HEADING.search(self.text)
        return match[1].strip() if match else ""

    @property
    def body(self) -> str:
        """Everything under the heading."""
        match = _HEADING.search(self.text)
        return self.text[match.end() if match else 0 :].strip("\n")

    @property
    def keys(self) -> list[str]:
        """Every label in order, with repeats."""
        return _KEYS.findall(self.text)

    @property
    def fields(self) -> dict[str, str]:
        """All but Event and Timestamp. Values stay raw, as `\\n` may be a line break or a path."""
        fields: dict[str, str] = {}
        for key, value in _FIELD.findall(self.text):
            if key not in ("Event", "Timestamp"):
                fields.setdefault(key, value.strip(_BLANKS))
        return fields

    def get(self, key: str) -> str:
        """A field's value, or "". Writers disagree on the letter case of keys."""
        return _value(_field_named(key), self.text)


@cache
def _field_named(key: str) -> re.Pattern[str]:
    return re.compile(_LABEL.format(f"(?i:{re.escape(key)})") + "(.*)")


def _value(field: re.Pattern[str], text: str) -> str:
    match = field.search(text)
    return match[2].strip(_BLANKS) if match else ""


def parse(text: str, file: str) -> tuple[list[Block], Block | None]:
    """The blocks of a shard with LF line ends, and the last one apart if a crash cut it short."""
    titled = text.startswith(TITLE)
    pieces = _END_OF_BLOCK.split(text)
    pieces[0] = pieces[0][len(TITLE) - 1 :] if titled else "\n" + pieces[0]
    blocks = []
    line, stamp, second = 1 + titled, "", 0
    for piece in pieces:
        previous = stamp
        if usual := _USUAL_START.match(piece):
            blanks, stamp, event = usual.groups()
        else:
            blanks = piece[1 : len(piece) - len(piece.lstrip("\n"))]
            stamp, event = _value(_TIMESTAMP, piece), _value(_EVENT, piece)
        if stamp == previous:
            stamp = previous  # one string for the rows of a second
        else:
            second = max(second, instant(stamp) // SECOND)
        if piece and not piece.isspace():
            start = line + len(blanks)
            blocks.append(Block(intern(event) or None, stamp, second, file, start, piece))
        line += piece.count("\n") + 1
    unclosed = bool(pieces[-1].strip())
    if unclosed and not (blocks[-1].event and pieces[-1].rstrip("-").endswith("\n")):
        return blocks[:-1], blocks[-1]
    return blocks, None


def has_event(text: str) -> bool:
    return _EVENT.search(text) is not None


def conflict_markers(text: str) -> Iterator[int]:
    """The offset of each line that git's merge left."""
    if text.startswith("<<<<<<< "):
        yield 0
    yield from (match.start() + 1 for match in _CONFLICT_MARKER.finditer(text))


def closing(tail: str) -> str:
    """What a shard that ends in `tail` needs before another block can follow."""
    tail = tail.replace("\r\n", "\n")
    if not tail.strip():
        return "" if tail else TITLE
    if re.search(rf"(\n---[ \t]*|\A{TITLE.strip()})\n*\Z", tail):
        return "" if tail.endswith("\n") else "\n"
    return SEPARATOR if tail.endswith("\n") else "\n" + SEPARATOR


def whole_seconds(ns: int) -> str:
    return format_ts(ns - ns % SECOND)


def render(heading: str, timestamp: str, fields: Mapping[str, str]) -> str:
    """A block, byte for byte as AI-DLC writes it. No value can start a line."""
    lines = [f"**{key}**: " + LINE_BREAK.sub(r"\\n", value) for key, value in fields.items()]
    return render_note(heading, timestamp, "\n".join(lines))


def render_note(heading: str, timestamp: str, body: str) -> str:
    return f"\n## {heading}\n**Timestamp**: {timestamp}\n{body}\n{SEPARATOR}"
