"""Short excerpts of output that may be of any size."""

import os
from pathlib import Path

from flywheel.masking import Mask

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
    """The output may be raw, so it is masked before the cut could disguise a secret."""
    try:
        with path.open("rb") as file:
            text = file.read(2 * _EXCERPT_BYTES).decode(errors="replace")
    except FileNotFoundError:
        return ""
    return text and Mask()(text)[:_EXCERPT_BYTES].strip()
