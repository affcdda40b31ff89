"""Which rule denied a command? Agents do not say, so it is worked out again."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

# Good enough to name a culprit, which is all it does: the agent has already done the denying.
_SEGMENT = re.compile(r"[^;&|()`\n]+")
_ASSIGNMENTS = re.compile(r"^(?:\w+=\S* )*+")
_WRAPPED = re.compile(r"\w+\((.*)\)")


def attribute(command: str, patterns: Sequence[str]) -> str:
    """`<pattern> (<the part of the command that it matches>)`, or `unattributed (<command>)`."""
    for found in _SEGMENT.finditer(command):
        segment = _ASSIGNMENTS.sub("", " ".join(found[0].split()))
        for pattern in patterns:
            if _matches(segment, pattern):
                return f"{pattern} ({segment})"
    return f"unattributed ({command})"


def _matches(segment: str, pattern: str) -> bool:
    """A pattern is a glob, `prefix:*` or `prefix *`, bare or inside `Tool(...)`."""
    if wrapped := _WRAPPED.fullmatch(pattern):
        pattern = wrapped[1]
    if pattern.endswith((":*", " *")) and "*" not in pattern[:-2]:
        return f"{segment} ".startswith(f"{pattern[:-2]} ")
    return fnmatchcase(segment, pattern)
