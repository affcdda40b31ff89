"""Reading JSON that nobody vouches for.

Parsers give types only to the structure that leads past big payloads, so that msgspec skips
those. Leaves are `object` and pass through the `as_*` functions: a bad one loses only itself.
"""

import json
import math
from typing import Any, TypeVar

from msgspec import DecodeError
from msgspec.json import Decoder

T = TypeVar("T")

_UNREADABLE = (DecodeError, ValueError, RecursionError)
# Far above any true figure, and low enough that sums stay within the ledger's 64 bits.
_TOO_BIG = 10**12


def decode(decoder: Decoder[T], line: bytes) -> T | None:
    """`line` as the decoder's type, or None if it is something else."""
    if not line:
        return None
    try:
        return decoder.decode(line)
    except _UNREADABLE:
        pass
    # An agent that cuts text in mid-emoji writes half a surrogate pair. msgspec refuses that even
    # in a field that it skips, and the line may be the result.
    try:
        value = json.loads(line.decode(errors="replace"), parse_float=_real, parse_constant=_real)
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except _UNREADABLE:
        return None


def _real(literal: str) -> float | None:
    return number if math.isfinite(number := float(literal)) else None


def as_text(value: object) -> str:
    return value if type(value) is str else ""


def as_amount(value: object) -> float:
    return value if (type(value) is int or type(value) is float) and 0 <= value < _TOO_BIG else 0


def as_count(value: object) -> int:
    return value if type(value) is int and 0 <= value < _TOO_BIG else int(as_amount(value))


def as_dict(value: object) -> dict[str, Any]:
    return value if type(value) is dict else {}


def as_list(value: object) -> list[Any]:
    return value if type(value) is list else []
