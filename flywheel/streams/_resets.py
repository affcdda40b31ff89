"""When a rate limit ends, from what the provider said in refusing a call.

Wordings keep changing, so this reads the parts (date, time, zone) that follow a cue. What it does
not understand whole gives no time at all: backing off is cheap, and a wrong time can cost a day.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from flywheel.ledger import SECOND
from flywheel.streams._observations import Result

_FLAGS = re.IGNORECASE | re.ASCII
_READ = 8192  # characters of each text
_FURTHEST = 40 * 86400  # seconds; no window is longer than a month
_JUST_NOW = 120  # a time this recent was rounded down, and does not mean tomorrow
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_WEEKDAYS = "mon tue wed thu fri sat sun".split()
_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

_NUMBER = r"\d{1,13}(?:\.\d{1,9})?"
_TERM = rf"({_NUMBER})[ -]?(ms|milli\w+|s(?:ec\w*)?|m(?:in\w*)?|h(?:ou)?r?s?|d(?:ays?)?)(?![a-z])"
_CUE = r"(?:\bresets?|\btry again|\bretry|\bavailable again) "
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_EPOCH = rf"(?:resets_at\\?\": ?|limit reached\|)({_NUMBER})"
_SECONDS = rf"resets_in_seconds\\?\": ?({_NUMBER})"
_DELAY = rf"{_CUE}(?:in|after) (?:about |~)?((?:{_TERM}(?:,? (?:and )?)?)+)"
_WINDOW = r"\b(\d{1,3})[ -](hour|day|week)"
_MOMENT = rf"""(?x) {_CUE.replace(" ", "[ ]")} (?:(?:at|on|after)\ )?
    (?:(?P<weekday>{"|".join(_WEEKDAYS)}|today|tomorrow)[a-z]{{0,6}},?\ )?
    (?: (?P<iso>\d{{4}}-\d\d-\d\d)[T\ ]
      | (?P<date>{_MONTH}\ \d\d?|\d\d?\ {_MONTH})(?:st|nd|rd|th)?(?:,?\ (?P<year>\d{{4}}))?,?\ )?
    (?:at\ )?
    (?P<hour>\d\d?)(?=:\d\d|\ ?[ap]\.?m\b)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?
    (?:\ ?(?P<half>[ap])\.?m\b\.?)?
    (?: \ \((?P<zone>[\w+/-]{{1,64}})\)
      | \ ?(?:UTC|GMT)?(?P<offset>[+-]\d\d?(?::?\d\d)?)\b
      | \ ?(?P<abbreviation>(?-i:Z|[A-Z]{{2,4}}T|UTC|[ECMP]T))\b )?"""


def reset_time(result: Result, now: int, utc_offset: int | None = None) -> int | None:
    """Nanoseconds since the epoch, after `now`. Structured times beat words.

    A time of day with no zone is that of the agent's machine: this one, or one at `utc_offset`.
    """
    own = None if utc_offset is None else timezone(timedelta(seconds=utc_offset))
    seconds = now / SECOND
    text = " ".join(f"{result.message[:_READ]} ; {result.body[:_READ]}".split())
    for reset in (*_stated(result.headers, text, seconds), *_worded(text, seconds, own)):
        if seconds < reset <= seconds + _FURTHEST:
            return round(reset * 1000) * (SECOND // 1000)
    return None


def _stated(headers: dict[str, str], text: str, now: float) -> Iterator[float]:
    if found := re.search(_EPOCH, text):
        yield _epoch(found[1])
    if found := re.search(_SECONDS, text):
        yield now + float(found[1])
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(_NUMBER, value := headers.get(name, "").strip()):
            yield now + float(value) * unit
    with suppress(ValueError):
        stamp = datetime.strptime(headers.get("retry-after", ""), "%a, %d %b %Y %H:%M:%S GMT")
        yield stamp.replace(tzinfo=UTC).timestamp()
    for name in ("anthropic-ratelimit-unified-reset", "x-ratelimit-reset"):
        if re.fullmatch(_NUMBER, value := headers.get(name, "").strip()):
            yield _epoch(value)


def _epoch(digits: str) -> float:
    number = float(digits)
    return number / 1000 if number > 1e11 else number


def _worded(text: str, now: float, own: tzinfo | None) -> Iterator[float]:
    if found := re.search(_DELAY, text, _FLAGS):
        yield now + sum(_span(*term) for term in re.findall(_TERM, found[1], _FLAGS))
    if not (found := re.search(_MOMENT, text, _FLAGS)):
        return
    try:
        zone = _zone(found)
        readings = _readings(found, zone or own, now)
        reset = min((at for at in readings if at > now - _JUST_NOW), default=0.0)
    except (ValueError, KeyError, OSError, OverflowError):  # no such zone, date or time
        return
    if not zone and (window := re.search(_WINDOW, text, _FLAGS)):
        # The provider may have meant its own zone, but the window is surely over by then.
        latest = now + _span(window[1], window[2])
        reset = min(reset or latest, latest)
    yield reset


def _span(number: str, unit: str) -> float:
    return float(number) * (_UNITS.get(unit[:3].lower()) or _UNITS[unit[0].lower()])


def _zone(found: re.Match[str]) -> tzinfo | None:
    if offset := found["offset"]:
        hours, minutes = re.findall(r"(\d\d?):?(\d\d)?$", offset)[0]
        return datetime.strptime(f"{offset[0]}{hours:0>2}{minutes:0>2}", "%z").tzinfo
    if not (name := found["zone"] or found["abbreviation"]):
        return None
    if name in ("Z", "UTC", "GMT"):
        return UTC
    if not found["zone"]:
        raise KeyError(name)  # CST alone is three zones
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def _readings(found: re.Match[str], zone: tzinfo | None, now: float) -> Iterator[float]:
    """Every instant near `now` that the words could mean. A clock set back shows an hour twice."""
    hour = int(found["hour"])
    if half := found["half"]:
        hour = hour % 12 + 12 * (half.lower() == "p")
    clock = time(hour, int(found["minute"] or 0), int(found["second"] or 0))
    for day in _days(found, datetime.fromtimestamp(now, zone).date()):
        first, second = (datetime.combine(day, clock, zone).replace(fold=n) for n in (0, 1))
        yield first.timestamp()
        yield max(first.timestamp(), second.timestamp())  # in a skipped hour, it is the earlier


def _days(found: re.Match[str], today: date) -> list[date]:
    if found["iso"]:
        return [date.fromisoformat(found["iso"])]
    if written := found["date"]:
        month = next(n for n, name in enumerate(_MONTHS, 1) if name in written.lower())
        day = int(re.findall(r"\d+", written)[0])
        year = int(found["year"] or today.year + (month < today.month))
        return [date(year, month, day)]
    week = [today + timedelta(days) for days in range(8)]
    match name := (found["weekday"] or "").lower():
        case "":
            return [today - timedelta(1), *week[:2]]
        case "today" | "tomorrow":
            return [week[name == "tomorrow"]]
    return [day for day in week if _WEEKDAYS[day.weekday()] == name]
