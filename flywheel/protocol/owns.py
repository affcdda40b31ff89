"""Which paths a unit owns, and whether two units could touch the same one.

The glob matcher is our own because `overlap` has to intersect two patterns, which needs their
parsed form, and because the protocol's syntax is Go's (`[^a]`, backslash escapes) plus `**`.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple, TypeVar

EVERYTHING = ("**",)

# lockfile -> the manifests that it is made from
_LOCKFILES = {
    lockfile: manifests.split()
    for manifests, lockfiles in {
        "pyproject.toml": "uv.lock poetry.lock pdm.lock pylock.toml",
        "Pipfile": "Pipfile.lock",
        "package.json": "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml"
        " bun.lock bun.lockb",
        "deno.json deno.jsonc": "deno.lock",
        "Cargo.toml": "Cargo.lock",
        "go.mod": "go.sum",
        "go.work": "go.work.sum",
        "Gemfile": "Gemfile.lock",
        "composer.json": "composer.lock",
        "mix.exs": "mix.lock",
        "pubspec.yaml": "pubspec.lock",
        "Package.swift": "Package.resolved",
        "flake.nix": "flake.lock",
    }.items()
    for lockfile in lockfiles.split()
}
_MANIFESTS = frozenset(name for names in _LOCKFILES.values() for name in names)

# Stands for "any name" in a sample path: only a wildcard matches it, since no path holds a NUL.
_ANY = "\0"
_T = TypeVar("_T")


def is_bookkeeping(path: str) -> bool:
    """Whether flywheel itself writes `path`, which every unit therefore owns."""
    return path in ("flywheel.md", ".flywheel") or path.startswith(".flywheel/")


def covers(owns: tuple[str, ...], path: str) -> bool:
    """Whether a unit with these entries may change `path`."""
    return _compile(owns).has(path) or is_bookkeeping(path)


def is_everything(owns: tuple[str, ...]) -> bool:
    return _compile(owns).everything


def manifests_of(path: str) -> list[str]:
    """If `path` is a lockfile, the manifests beside it. Whoever owns one of them owns it too."""
    folder, slash, name = path.rpartition("/")
    return [folder + slash + manifest for manifest in _LOCKFILES.get(name, ())]


def overlap(a: tuple[str, ...], b: tuple[str, ...]) -> str:
    """An entry that lets both units change one path, or "".

    Two units that each own everything have declared nothing, and do not overlap. A bare name is
    taken for a folder only when the other unit names something under it.
    """
    ours, theirs = _compile(a), _compile(b)
    if ours.everything and theirs.everything:
        return ""
    if ours.roots.isdisjoint(theirs.above) and theirs.roots.isdisjoint(ours.above):
        return ""
    for entry, path in _suspects(ours, theirs):
        if ours.has(path) and theirs.has(path) and not is_bookkeeping(path):
            return entry
    return ""


def normalize(entry: str) -> str:
    """The entry as git would spell its path: no `./`, no doubled slash."""
    if entry.startswith("!"):
        return "!" + _tidy(entry[1:].strip())
    return _tidy(entry)


def is_pattern(entry: str) -> bool:
    return not set(entry).isdisjoint("*?[\\")


def is_valid(entry: str) -> bool:
    """Whether the entry reads as a pattern. One that does not matches only its own text."""
    return _parse(entry) is not None


def _tidy(path: str) -> str:
    tidied = re.sub(r"(?<![^/])\.(?:/+|\Z)|(?<=/)/+", "", path)
    return "**" if path and not tidied else tidied


class _Paths:
    """The paths that any of some entries match."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.entries = tuple(entries)
        # Every entry counts as a literal too, for the sake of names like `app/[id]/page.tsx`.
        self._files = frozenset(self.entries)
        self._folders = frozenset(entry.removesuffix("/") for entry in self.entries)
        globs = [glob for entry in self.entries if is_pattern(entry) and (glob := _parse(entry))]
        self._regex = re.compile("|".join(map(_glob_regex, globs))) if globs else None

    def has(self, path: str) -> bool:
        if path in self._files:
            return True
        folder = path
        while folder := folder.rpartition("/")[0]:
            if folder in self._folders:
                return True
        return bool(self._regex and self._regex.fullmatch(path.removesuffix("/") + "/"))


class _Owns:
    def __init__(self, owns: tuple[str, ...]) -> None:
        entries = [normalize(entry) for entry in owns]
        self._included = _Paths(entry for entry in entries if not entry.startswith("!"))
        self._excluded = _Paths(entry[1:] for entry in entries if entry.startswith("!"))
        included = self._included.entries
        self.everything = not self._excluded.entries and not {"**", "**/*"}.isdisjoint(included)
        self.samples = [(e, e + _ANY if e.endswith("/") else e) for e in included]
        self.patterns = [entry for entry in included if is_pattern(entry)]
        self.folders = [entry for entry in included if entry.endswith("/")]
        # All that it owns lies at or under a root. Most pairs of units are told apart by these.
        self.roots = frozenset(map(_root, included))
        self.above = frozenset(root[:n] for root in self.roots for n in range(len(root) + 1))

    def has(self, path: str) -> bool:
        is_included = self._included.has(path) or any(map(self.has, manifests_of(path)))
        return is_included and not self._excluded.has(path)


def _root(entry: str) -> tuple[str, ...]:
    """The entry's plain leading names. A manifest's root is its folder, for its lockfile's sake."""
    names = entry.removesuffix("/").split("/")
    return tuple(takewhile(lambda name: not is_pattern(name) and name not in _MANIFESTS, names))


@lru_cache(maxsize=1 << 15)
def _compile(owns: tuple[str, ...]) -> _Owns:
    return _Owns(owns)


def _suspects(a: _Owns, b: _Owns) -> Iterator[tuple[str, str]]:
    """Entries, each with a path that both units may turn out to own."""
    yield from a.samples
    yield from b.samples
    for one, other in ((a, b), (b, a)):
        for pattern in one.patterns:
            for entry in other.patterns + other.folders:
                for path in _shared_paths(pattern, entry):
                    yield pattern, path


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


def _glob_regex(glob: _Glob) -> str:
    """Matches a path with a slash appended."""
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
def _shared_paths(a: str, b: str) -> tuple[str, ...]:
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
    return next((c for c in (_ANY, *edges) if a.accepts(c) and b.accepts(c)), None)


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
