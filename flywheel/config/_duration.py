"""Lengths of time in Go's notation, which the config and the ledger both use."""

import re

_SECOND = 10**9
_NANOSECONDS = {
    "ns": 1,
    "us": 10**3,
    "µs": 10**3,
    "μs": 10**3,
    "ms": 10**6,
    "s": _SECOND,
    "m": 60 * _SECOND,
    "h": 3600 * _SECOND,
}
_TERM = rf"(?=\.?[0-9])([0-9]{{0,30}})(?:\.([0-9]{{0,30}}))?({'|'.join(_NANOSECONDS)})"


class Duration(float):
    """A number of seconds that prints as `1h30m0s`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"Duration({float(self)})"

    def __str__(self) -> str:
        size = round(abs(self) * _SECOND)
        if size == 0:
            return "0s"
        sign = "-" if self < 0 else ""
        if size < _SECOND:
            unit = "ns" if size < 10**3 else "µs" if size < 10**6 else "ms"
            return sign + _decimal(size, unit)
        minutes, rest = divmod(size, _NANOSECONDS["m"])
        hours, minutes = divmod(minutes, 60)
        lead = f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else ""
        return sign + lead + _decimal(rest, "s")


def _decimal(nanoseconds: int, unit: str) -> str:
    whole, rest = divmod(nanoseconds, _NANOSECONDS[unit])
    fraction = rest * _SECOND // _NANOSECONDS[unit]
    return f"{whole}.{fraction:09}".rstrip("0").rstrip(".") + unit


def parse_duration(text: str) -> Duration:
    """Read `90s`, `1h30m`, `1.5h` or `0`. Raises ValueError for anything else."""
    if not re.fullmatch(rf"[-+]?(?:0|(?:{_TERM})+)", text):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
            raise ValueError(f'"{text}" has no unit; write "{text}s", "{text}m" or "{text}h"')
        raise ValueError(
            f'"{text}" is not a duration; write it like "90s" or "1h30m" (units: ms, s, m, h)'
        )
    size = sum(
        int(whole + fraction) * _NANOSECONDS[unit] // 10 ** len(fraction)
        for whole, fraction, unit in re.findall(_TERM, text)
    )
    if size >= 2**63:
        raise ValueError(f'"{text}" is too long; a duration is at most 292 years')
    return Duration((-size if text.startswith("-") else size) / _SECOND)
