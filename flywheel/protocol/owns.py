"""Which paths a unit owns, and whether two units could touch the same one."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile

from flywheel.protocol.globs import ANY_NAME, is_pattern, regex_of, shared_paths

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
_LAST = chr(0x10FFFF)


def is_bookkeeping(path: str) -> bool:
    """Whether flywheel itself writes `path`, which every unit therefore owns."""
    return path in ("flywheel.md", ".flywheel") or path.startswith(".flywheel/")


def covers(owns: tuple[str, ...], path: str) -> bool:
    """Whether a unit with these entries may change `path`."""
    return _compile(owns).has(path) or is_bookkeeping(path)


def covered(owns: tuple[str, ...], in_order: Sequence[str]) -> list[str]:
    """Those of these sorted paths that the entries name. Only paths near an entry are tried."""
    compiled, near = _compile(owns), set[str]()
    for root in map("/".join, compiled.roots):
        near.update(in_order[bisect_left(in_order, root) : bisect_left(in_order, root + _LAST)])
    return sorted(filter(compiled.has, near))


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
        self._regex = regex_of(self.entries)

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
        self.samples = [(e, e + ANY_NAME if e.endswith("/") else e) for e in included]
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
                for path in shared_paths(pattern, entry):
                    yield pattern, path
