"""Making any text safe for a terminal, and figures easy to read."""

import re
from collections.abc import Iterable, Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` without escape sequences, or any control character but LF and tab."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def visible(text: str) -> str:
    """As `printable`, but what that would drop is spelt out: for text in which all matters."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def json_safe(data: bytes) -> bytes:
    """The same JSON, with no character left raw that a terminal would act on."""
    if data.isascii():
        return data
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def money(dollars: float) -> str:
    return f"${dollars:.2f}" if dollars >= 0.01 or not dollars else f"${dollars:.4f}"


def span(seconds: float) -> str:
    """A length of time, in its two largest units."""
    if seconds < 10:
        return f"{max(seconds, 0):.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days}d{hours}h" if days else f"{hours}h{minutes:02}m"
    return f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"


def local_time(ts: str) -> str:
    """A ledger's time on the user's clock. One that cannot be read stays as it is."""
    from datetime import datetime

    try:
        return f"{datetime.fromisoformat(ts).astimezone():%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError):
        return ts


def clock_time(ts: str, now: int) -> str:
    """As `local_time`, but only the hour and minute if those are enough. `now` is nanoseconds."""
    from flywheel.ledger import SECOND, instant  # late, as `--help` imports this module

    is_near = abs(instant(ts) - now) < 20 * 3600 * SECOND
    return local_time(ts)[11:16] if is_near else local_time(ts)


def columns(rows: Iterable[Sequence[object]], *, indent: str = "") -> list[str]:
    """Rows of one length, aligned. Each stays one line, whatever its cells hold."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]
