"""All that the command line prints goes through here, so that no text can drive the terminal."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TextIO, TypeVar

from flywheel.views.text import json_safe, printable

T = TypeVar("T")


def show(text: str) -> None:
    print(_encodable(text))


def show_json(value: object, *, indent: int = 2) -> None:
    """With an indent of -1, on one compact line."""
    import msgspec

    sys.stdout.flush()
    data = msgspec.json.format(msgspec.json.encode(value), indent=indent)
    sys.stdout.buffer.write(json_safe(data) + b"\n")


def show_result(args: Namespace, document: object, text: str) -> None:
    """Print `document` if JSON was asked for, and otherwise `text`."""
    if args.json:
        show_json(document)
    else:
        show(text)


def show_view(args: Namespace, view: T, lines: Callable[[T], Iterable[str]]) -> None:
    """As `show_result`, for a text that is too long to make in vain."""
    if args.json:
        show_json(view)
    else:
        show("\n".join(lines(view)))


def begin_command() -> None:
    """Take the secrets to hide from the environment as it is now, and stand in for `>&-`."""
    _mask.cache_clear()
    for name in ("stdin", "stdout", "stderr"):  # in this order, each gets its own descriptor
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, "r" if name == "stdin" else "w"))  # noqa: SIM115


def end_command() -> None:
    """Drop what cannot be written, or Python would complain at exit and change the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            _discard(stream)


def _discard(stream: TextIO) -> None:
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def progress(line: str) -> None:
    """For work under way, which must go on even if nobody is reading any more."""
    try:
        print(_encodable(_masked(line)), flush=True)
    except OSError:
        _discard(sys.stdout)  # so that the exit code is still the work's


def complain(text: str) -> None:
    with suppress(OSError):
        print(_masked(text), file=sys.stderr)


def warn(text: str) -> None:
    complain(f"warning: {text}")


def _masked(text: str) -> str:
    return _mask()(printable(text))


@cache
def _mask() -> Callable[[str], str]:
    from flywheel.masking import Mask

    return Mask()


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, errors="backslashreplace").decode(encoding)
