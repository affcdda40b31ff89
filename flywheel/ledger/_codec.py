"""Events to lines and back, byte for byte as the protocol writes them."""

import re
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from flywheel.ledger._events import Event, Header, Route

MAX_LINE = 16 * 1024 * 1024

_encode = msgspec.json.Encoder(order="deterministic").encode
_decode = msgspec.json.Decoder(Event).decode
_KEYS = frozenset(Event.__struct_fields__) - {"unknown"}
_ALWAYS = ("Owns", "Needs", "NeedsState", "Gates", "LiveGates", "Exclusive", "Review")
# Inside a JSON string the quotes would be escaped, so this can only match a key.
_NULL_LIST = re.compile(f'("(?:{"|".join(_ALWAYS)})":)null'.encode())


def encode(event: Event, *, ts: str, prev: str) -> bytes:
    """The line for `event`, without its LF."""
    written: dict[str, Any] = {
        "task": event.task or msgspec.Raw(b'""'),
        "cost": _number(event.cost) if event.cost else 0,
        "limit_utilization": _number(event.limit_utilization) if event.limit_utilization else 0,
        "header": event.header and _header(event.header),
        "route": event.route and _route(event.route),
        "baseline": event.baseline or None,
        "churn": event.churn or None,
        "worktrees": event.worktrees or None,
    }
    line = _encode(replace(event, ts=ts, prev=prev, **written))
    if line.isascii():
        return line
    return line.replace(b"\xe2\x80\xa8", rb"\u2028").replace(b"\xe2\x80\xa9", rb"\u2029")


def decode(line: bytes, *, strict: bool = False) -> Event:
    """The event on `line`. Keys match in any case; unknown ones are kept, unless `strict`.

    Raises ValueError if the line is not an event.
    """
    try:
        try:
            return _decode(_NULL_LIST.sub(rb"\1[]", line) if b'"header":' in line else line)
        except msgspec.ValidationError:
            return _decode_loosely(line, strict)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error


def _decode_loosely(line: bytes, strict: bool) -> Event:
    known: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for key, value in msgspec.json.decode(line, type=dict[str, Any]).items():
        if key.lower() not in _KEYS:
            unknown[key] = value
        elif value is not None:
            known[key.lower()] = value
    if strict and unknown:
        raise ValueError(f"unknown key {next(iter(unknown))!r}")
    if isinstance(header := known.get("header"), dict):
        names = {name.lower(): name for name in Header.__struct_encode_fields__}
        known["header"] = {names.get(k.lower(), k): v for k, v in header.items() if v is not None}
    return msgspec.convert(known | {"unknown": unknown or None}, Event)


def _header(header: Header) -> msgspec.Raw:
    fields = zip(Header.__struct_encode_fields__, asdict(header).values(), strict=True)
    written = {key: value or None for key, value in fields if value or key in _ALWAYS}
    return msgspec.Raw(msgspec.json.encode(written | {"SHA256": header.sha256}))


def _route(route: Route) -> Route:
    def with_number(struct: Any, key: str) -> Any:
        value = getattr(struct, key)
        return struct if value is None else replace(struct, **{key: _number(value)})

    scores = tuple(with_number(score, "score") for score in route.scores)
    return replace(with_number(route, "draw"), scores=scores)  # type: ignore[no-any-return]


def _number(value: float) -> msgspec.Raw:
    """A float as Go writes it: no `.0`, and an exponent only below 1e-6 or from 1e21."""
    from decimal import Decimal

    shortest = Decimal(repr(value)).normalize()
    plain = value == 0 or 1e-6 <= abs(value) < 1e21
    return msgspec.Raw(format(shortest, "f" if plain else "e").encode())
