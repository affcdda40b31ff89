from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from flywheel.streams._lines import LineSplitter


@given(st.text("ab\r\n\u2028").map(str.encode), st.lists(st.integers(0, 40)))
def test_any_chunking(data: bytes, cuts: list[int]) -> None:
    """Only LF ends a line, the last needs none, and one at the limit loses only itself."""
    splitter = LineSplitter(limit=5)
    chunks = [data[start:end] for start, end in pairwise([0, *sorted(cuts), None])]

    lines = [line for chunk in chunks for line in splitter.feed(chunk)] + splitter.close()

    expected = data.removesuffix(b"\n").split(b"\n") if data else []
    assert lines == [line if len(line) < 5 else None for line in expected]
