import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flywheel.config import Duration, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds", "printed"),
    [
        ("0", 0, "0s"),
        ("90s", 90, "1m30s"),
        ("10m", 600, "10m0s"),
        ("1.5h", 5400, "1h30m0s"),
        ("1h0.25s", 3600.25, "1h0m0.25s"),
        (".5s", 0.5, "500ms"),
        ("1500us", 0.0015, "1.5ms"),
        ("-2µs", -2e-6, "-2µs"),
        ("+10ns", 1e-8, "10ns"),
    ],
)
def test_go_notation(text: str, seconds: float, printed: str) -> None:
    """Durations are read and printed as Go does it."""
    duration = parse_duration(text)
    assert (duration, str(duration), f"{duration}") == (seconds, printed, printed)


@pytest.mark.parametrize("text", ["", "s", ".s", "2d", "1 s", "1h-2m", "1e3s", "9999999999h"])
def test_nonsense(text: str) -> None:
    """Anything else is refused, with the text quoted."""
    with pytest.raises(ValueError, match=f'"{text}"'):
        parse_duration(text)


def test_bare_number() -> None:
    """A number without a unit is shown the units it could have."""
    with pytest.raises(ValueError, match='"30s"'):
        parse_duration("30")


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(-(10**15), 10**15))
def test_round_trip(nanoseconds: int) -> None:
    """What is printed reads back as the same length of time."""
    duration = Duration(nanoseconds / 10**9)
    assert parse_duration(str(duration)) == duration
