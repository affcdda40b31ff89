"""Short excerpts of output that may be of any size."""

import os
from pathlib import Path

_EXCERPT_BYTES = 8192


def tail(path: Path, lines: int = 20) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _EXCERPT_BYTES))
            text = file.read(_EXCERPT_BYTES).decode(errors="replace")
    except FileNotFoundError:
        return ""
    return "\n".join(text.rstrip().split("\n")[-lines:])


def head(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return file.read(_EXCERPT_BYTES).decode(errors="replace").strip()
    except FileNotFoundError:
        return ""
