"""Markdown line by line, as people type it: headings, code fences and indentation."""

import re
from collections.abc import Iterator

UNSEEN = "\ufeff\u200b"  # at a line's start, where files were joined or text was pasted

_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+(.*)|(TASK\b.*)|$)")  # `#TASK` often lacks its space
_CODE_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")


def lines_of(text: str) -> list[str]:
    # Not `splitlines`: a form feed or U+2028 inside a value must not start a new line.
    return [line.lstrip(UNSEEN).rstrip() for line in text.split("\n")]


def indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def heading(line: str) -> tuple[int, str]:
    """A heading's level and text, or (0, "")."""
    match = _HEADING.match(line)
    return (len(match[1]), (match[2] or match[3] or "").strip()) if match else (0, "")


def code_fence(line: str) -> str:
    """The backticks or tildes with which `line` opens a block of code, or ""."""
    match = _CODE_FENCE.match(line)
    return match[1] if match else ""


def prose(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines that are outside fenced code."""
    fence = ""
    for number, line in enumerate(lines_of(text), 1):
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif not (fence := code_fence(line)):
            yield number, line
