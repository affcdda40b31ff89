"""Batches that a command takes from a file or from stdin."""

import sys
from contextlib import nullcontext
from pathlib import Path

from flywheel import files

_MAX_BYTES = 32 << 20


def read_batch(name: str, folder: str = "") -> str:
    """The text of the file `name` in `folder`; `-` is stdin."""
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(folder, name).open("rb") as file:
        data = files.read_at_most(file, _MAX_BYTES, name="the batch", fix="split it")
    return files.require_text(data, name="the batch")
