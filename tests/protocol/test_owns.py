from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel.protocol.owns import EVERYTHING, covered, covers, overlap


def owns(text: str) -> tuple[str, ...]:
    return tuple(text.split())


@pytest.mark.parametrize(
    ("entries", "inside", "outside"),
    [
        ("a.py", "a.py", "b/a.py a.pyc"),
        ("src/", "src/a src/b/c", "src srcs/a"),
        ("./src", "src src/b/c", "src.py"),
        ("src/*.py", "src/a.py src/.b.py", "src/b/a.py a.py"),
        ("src/*", "src/a", "src/a/b"),
        ("src/*/", "src/a/b src/a/b/c", "src/a"),
        ("src/**", "src/a src/a/b/c", "src"),
        ("**/test_*.py", "test_a.py a/b/test_.py", "a/atest_b.py"),
        ("src/**.py", "src/a.py src/b/c.py", "a.py"),
        ("a?c [^x]y [0-9]", "abc ay 7", "a/c xy a"),
        (r"a\*", "a*", "ab"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/[slug]/page.tsx"),
        ("app/[my-id]/**", "app/[my-id]/a/b", "app/other/a"),
        ("bad[", "bad[", "bad"),
        ("inc/** !inc/wake.h !inc/gen", "inc/a.h", "inc/wake.h inc/gen/a.h"),
        ("!a", "", "a b"),
        (".", "a b/c", ""),
        ("", "flywheel.md .flywheel .flywheel/x", "a/flywheel.md .flywheels"),
    ],
)
def test_covers(entries: str, inside: str, outside: str) -> None:
    """Each form of entry covers what it names and no more."""
    paths = inside.split() + outside.split()
    assert [path for path in paths if covers(owns(entries), path)] == inside.split()


def test_everything() -> None:
    """Everything includes the strangest names."""
    assert covers(EVERYTHING, "a\nb/ /\udcff")


def test_many_wildcards() -> None:
    """Patterns that would take a backtracking matcher years are answered."""
    assert not covers(("*a" * 40 + "b",), "a" * 200)
    assert not covers(("**/a/" * 40 + "b",), "a/" * 200 + "c")
    assert not overlap(("*a" * 40 + "b",), ("*a" * 40 + "c",))


@pytest.mark.parametrize(
    ("a", "b", "clash"),
    [
        ("a.py b.py", "b.py", True),
        ("a.py", "b.py", False),
        ("web/package.json", "web/yarn.lock", True),
        ("src", "src/a.py", True),
        ("src", "src/*.py", True),
        ("src/", "src/deep/", True),
        ("src/", "**/*.py", True),
        ("src/a*", "src/*b", True),
        ("src/*.py", "src/*.js", False),
        ("README.md", "**/*.py", False),
        ("inc/** !inc/wake.h", "inc/wake.h", False),
        ("src/ !src/ui/", "src/ui/*.css", False),
        ("src/ !src/*.py", "src/**/*.py", True),
        ("**", "**", False),
        ("**", "a.py", True),
        ("**", "", False),
        ("flywheel.md a", "flywheel.md b", False),
    ],
)
def test_overlap(a: str, b: str, clash: bool) -> None:
    """Units overlap when some path belongs to both, whichever is asked first."""
    for found in overlap(owns(a), owns(b)), overlap(owns(b), owns(a)):
        assert found in owns(f"{a} {b}") if clash else found == ""


SEGMENTS = st.sampled_from(["a", "b", "*", "a*", "*b", "?", "*a*", "[!a]", "[ab]b", "**"])
GLOBS = st.lists(SEGMENTS, min_size=1, max_size=3).filter(lambda parts: set(parts) - {"a", "b"})
PATHS = [list(p) for n in (1, 2, 3, 4) for p in product(["a", "b", "ab", "c"], repeat=n)]


def slow_match(glob: list[str], path: list[str]) -> bool:
    if not glob or not path:
        return not glob and not path
    if glob[0] == "**":
        return len(glob) == 1 or slow_match(glob[1:], path) or slow_match(glob, path[1:])
    return fnmatchcase(path[0], glob[0]) and slow_match(glob[1:], path[1:])


@settings(derandomize=True, deadline=None, database=None)
@given(GLOBS, GLOBS)
def test_against_brute_force(a: list[str], b: list[str]) -> None:
    """Matching agrees with the obvious algorithm, and no shared path goes unnoticed."""
    ours, theirs = ("r/" + "/".join(a),), ("r/" + "/".join(b),)
    shared = [path for path in PATHS if slow_match(a, path)]
    assert [path for path in PATHS if covers(ours, "r/" + "/".join(path))] == shared
    everything = sorted("r/" + "/".join(path) for path in PATHS)
    assert covered(ours, everything) == [path for path in everything if covers(ours, path)]
    if any(slow_match(b, path) for path in shared):
        assert overlap(ours, theirs)
