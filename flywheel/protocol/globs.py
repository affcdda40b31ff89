"""The patterns of `owns`: matching them, and finding a path that two of them share.

No library does the latter, and the protocol's syntax is Go's (`[^a]`, backslash escapes) plus `**`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

# Stands for "any name" in a sample path: only a wildcard matches it, since no path holds a NUL.
ANY_NAME = "\0"
_T = TypeVar("_T")


def is_pattern(entry: str) -> bool:
    return not set(entry).isdisjoint("*?[\\")


def is_valid(entry: str) -> bool:
    """Whether the entry reads as a pattern. One that does not matches only its own text."""
    return _parse(entry) is not None


# A glob is a sequence of segments and a segment a sequence of characters. At both levels None
# is the wildcard, `**` or `*`, so that one algorithm serves the two.


class _Char(NamedTuple):
    ranges: tuple[tuple[str, str], ...]
    negated: bool = False

    def accepts(self, char: str) -> bool:
        return char != "/" and self.negated != any(lo <= char <= hi for lo, hi in self.ranges)

    def regex(self) -> str:
        ranges = "".join(f"{re.escape(lo)}-{re.escape(hi)}" for lo, hi in self.ranges)
        return f"[^/{ranges}]" if self.negated else f"(?!/)[{ranges}]"


class _Segment(NamedTuple):
    text: str
    chars: tuple[_Char | None, ...]


_Glob = tuple[_Segment | None, ...]
_ANY_CHAR = _Char((), negated=True)
_ANY_SEGMENT = _Segment("*", (None,))
_TOKEN = re.compile(r"\[([!^]?+)((?:\\.|[^]\\])+)\]|\\(.)|(.)", re.DOTALL)
_RANGE = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)


@lru_cache(maxsize=1 << 12)
def _parse(entry: str) -> _Glob | None:
    glob: list[_Segment | None] = []
    for text in (entry + "**" if entry.endswith("/") else entry).split("/"):
        if text.startswith("**"):
            glob.append(None)
            if not (rest := text.lstrip("*")):
                continue
            text = "*" + rest  # `**.py` can only mean `**/*.py`
        if (segment := _parse_segment(text)) is None:
            return None
        glob.append(segment)
    if glob[-1] is None:
        glob.append(_ANY_SEGMENT)  # `a/**` is what lies under `a`, not `a` itself
    return tuple(glob)


def _parse_segment(text: str) -> _Segment | None:
    chars: list[_Char | None] = []
    for negated, members, escaped, plain in _TOKEN.findall(text):
        if members:
            # Sorted, because `[my-id]` is a folder's name more often than a backward range.
            ends = (sorted((lo, hi or lo)) for lo, hi in _RANGE.findall(members))
            chars.append(_Char(tuple((lo, hi) for lo, hi in ends), bool(negated)))
        elif plain in ("[", "\\"):
            return None
        elif plain in ("*", "?"):
            chars.append(None if plain == "*" else _ANY_CHAR)
        else:
            chars.append(_Char(((escaped or plain, escaped or plain),)))
    return _Segment(text, tuple(chars))


def regex_of(entries: Iterable[str]) -> re.Pattern[str] | None:
    """Matches a path with a slash appended; None if none of `entries` is a pattern."""
    globs = [glob for entry in entries if is_pattern(entry) and (glob := _parse(entry))]
    return re.compile("|".join(map(_glob_regex, globs))) if globs else None


def _glob_regex(glob: _Glob) -> str:
    return _join([segment and _segment_regex(segment) for segment in glob], "(?:[^/]+/)*")


def _segment_regex(segment: _Segment) -> str:
    literal = re.escape(segment.text)
    if not is_pattern(segment.text):
        return f"{literal}/"
    return f"(?>(?:{literal}|{_join([c and c.regex() for c in segment.chars], '[^/]*')})/)"


def _join(parts: Sequence[str | None], wildcard: str) -> str:
    """Concatenate, so that matching cannot backtrack exponentially.

    Between two wildcards the earliest match is as good as any, so we commit to it.
    """
    runs = [""]
    for part in parts:
        if part is None:
            runs.append("")
        else:
            runs[-1] += part
    if len(runs) == 1:
        return runs[0]
    first, *middle, last = runs
    return first + "".join(f"(?>{wildcard}?{run})" for run in middle) + wildcard + last


@lru_cache(maxsize=1 << 16)
def shared_paths(a: str, b: str) -> tuple[str, ...]:
    """Paths that both entries match: a short and a long one, lest a negation hide either."""
    ours, theirs = _parse(a), _parse(b)
    if ours is None or theirs is None:
        return ()
    found = (_intersect(ours, theirs, _ANY_SEGMENT, _shared_segment, pad) for pad in (False, True))
    return tuple(path.removesuffix("/") for path in found if path)


def _shared_segment(a: _Segment, b: _Segment) -> str | None:
    name = _intersect(a.chars, b.chars, _ANY_CHAR, _shared_char, pad=True)
    return f"{name}/" if name else None


def _shared_char(a: _Char, b: _Char) -> str | None:
    # If two sets of ranges meet at all, they meet at the start of one or just past its end.
    edges = [c for lo, hi in a.ranges + b.ranges for c in (lo, chr((ord(hi) + 1) % 0x110000))]
    return next((c for c in (ANY_NAME, *edges) if a.accepts(c) and b.accepts(c)), None)


def _intersect(
    a: Sequence[_T | None],
    b: Sequence[_T | None],
    anything: _T,
    shared: Callable[[_T, _T], str | None],
    pad: bool,
) -> str | None:
    """A text that both sequences match. With `pad`, two wildcards that meet match one item."""
    reached = {(0, 0): ""}  # how much of each is used up, and by what text
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if (text := reached.get((i, j))) is None:
                continue
            a_wild, b_wild = i < len(a) and a[i] is None, j < len(b) and b[j] is None
            if i < len(a) and j < len(b):
                item = shared(a[i] or anything, b[j] or anything)
                if item and a_wild and b_wild:
                    text += item if pad else ""
                elif item:
                    reached.setdefault((i + (not a_wild), j + (not b_wild)), text + item)
            if a_wild:
                reached.setdefault((i + 1, j), text)
            if b_wild:
                reached.setdefault((i, j + 1), text)
    return reached.get((len(a), len(b)))
