"""What a single value may be. The schema attaches these to its fields with `Annotated`.

A check takes a value of the right type and returns what is wrong with it, or "".
"""

import re
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import Annotated, Any

from flywheel.config._duration import Duration


class Mark(Enum):
    REQUIRED = auto()  # wherever the object that holds the key is written
    ZERO_IS_DEFAULT = auto()
    COMMAS = auto()  # `get` and `set` separate the entries with commas, not `;;`
    ARGV = auto()  # `get` and `set` write the entries as a shell would


def hint(word: str, choices: Iterable[str]) -> str:
    """Suggest the choice that `word` was meant to be, or else list them all."""
    from difflib import get_close_matches  # only a mistake pays for this import

    by_fold = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_fold, n=1):
        return f'did you mean "{by_fold[close[0]]}"?'
    return f"choose from {', '.join(by_fold.values())}" if by_fold else "there are none"


def one_of(*choices: str) -> Callable[[str], str]:
    return lambda value: "" if value in choices else f'"{value}" is unknown; {hint(value, choices)}'


def matching(pattern: str, expected: str) -> Callable[[str], str]:
    return lambda value: "" if re.fullmatch(pattern, value) else f'"{value}" must be {expected}'


def at_most(limit: float) -> Callable[[float], str]:
    return lambda value: "" if value <= limit else f"must be at most {limit}, not {value}"


def not_negative(value: float) -> str:
    return "" if value >= 0 else f"must not be negative, but is {value}"


def positive(value: float) -> str:
    return "" if value > 0 else f"must be more than zero, not {value}"


def not_blank(value: str) -> str:
    return "" if value.strip() else "must not be empty"


def distinct(values: tuple[str, ...]) -> str:
    repeated = [value for index, value in enumerate(values) if value and value in values[:index]]
    return f'lists "{repeated[0]}" twice' if repeated else ""


def version_one(value: int) -> str:
    return "" if value == 1 else f"must be 1, not {value}"


def inside_repository(path: str) -> str:
    if path.startswith(("/", "~")) or ".." in path.split("/"):
        return f'"{path}" must be relative to the repository, without ".."'
    return ""


def command_prefix(prefix: str) -> str:
    if set(prefix) & set("*():"):
        return f'"{prefix}" must be the plain start of a command, without * ( ) or :'
    return ""


def mcp_servers(value: dict[str, Any]) -> str:
    if isinstance(value.get("mcpServers"), dict):
        return ""
    return 'must have the shape {"mcpServers": {...}}'


Text = Annotated[str, not_blank]
Count = Annotated[int, not_negative]
CountOrDefault = Annotated[Count, Mark.ZERO_IS_DEFAULT]
Amount = Annotated[float, not_negative]
Period = Annotated[Duration, positive]
PeriodOrZero = Annotated[Duration, not_negative]
Texts = tuple[Text, ...]
Names = Annotated[Texts, Mark.COMMAS]
Name = Annotated[
    str,
    Mark.REQUIRED,
    matching("[a-z0-9][a-z0-9-]*", "lower-case letters, digits and dashes, with no dash first"),
]
Branch = Annotated[str, matching(r"[^\s-]\S*", "a branch name, with no spaces or leading dash")]
Upstream = Annotated[str, matching(r"\w[\w.-]*/[\w.-]+", "written as owner/repo")]
