"""What flags may hold, as argparse types, and questions about the flags that were given."""

import argparse
from collections.abc import Callable, Iterable


def duration(text: str) -> float:
    """A Go duration such as `90s`, `1h30m` or `0`, in seconds."""
    from flywheel.config import parse_duration

    try:
        seconds = float(parse_duration(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if seconds < 0:
        raise argparse.ArgumentTypeError(f"{text} is negative")
    return seconds


def positive_duration(text: str) -> float:
    if not (seconds := duration(text)):
        raise argparse.ArgumentTypeError("must be more than 0")
    return seconds


def timestamp(text: str) -> int:
    """RFC 3339, in nanoseconds since the epoch."""
    from flywheel.ledger import parse_ts

    if (moment := parse_ts(text)) is None:
        raise argparse.ArgumentTypeError(f"{text} is not a time like 2027-01-04T18:30:00Z")
    return moment


def at_least(lowest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {lowest} up")
        return int(text)

    return number


def given(args: argparse.Namespace, names: Iterable[str]) -> list[str]:
    """Those of `names` that were typed, be it with 0 or "". Each must default to None or False."""
    return [n for n in names if (value := getattr(args, n)) is not None and value is not False]


def flag(name: str) -> str:
    """As it is typed: `--dry-run` for `dry_run`."""
    return f"--{name.replace('_', '-')}"
