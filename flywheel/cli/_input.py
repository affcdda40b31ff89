"""The files that a command is given to read."""

import sys
from contextlib import nullcontext
from pathlib import Path

from flywheel import files

_MAX_BYTES = 32 << 20


def located(name: str, folder: str) -> Path:
    """`name` as the shell completed it if that exists, and otherwise within `folder`."""
    return Path(name) if Path(name).exists() else Path(folder, name)


def read_batch(name: str, folder: str = "") -> str:
    """The text of the file `name` in `folder`; `-` is stdin."""
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(folder, name).open("rb") as file:
        data = files.read_at_most(file, _MAX_BYTES, name="the batch", fix="split it")
    return files.require_text(data, name="the batch")
