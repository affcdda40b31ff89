"""Watch the floor live: what needs you first, then every unit by stage, and the spend.

Enter opens a unit and ? lists the keys. Into a pipe it prints the floor once. Bare `flywheel` in
a factory does the same as this command.

Example:
  flywheel factory --once
"""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from flywheel.cli._flags import at_least, timestamp
from flywheel.cli._output import show, show_json
from flywheel.errors import UsageError

if TYPE_CHECKING:
    from flywheel.views.floor.source import Source

GROUP = "Watch"

_WIDEST = 1000  # columns or lines; also the width in a pipe, where lines should stay whole


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    how = parser.add_mutually_exclusive_group().add_argument
    add("--once", action="store_true", help="print it and exit")
    add("--plain", action="store_true", help="the same, without colour")
    how("--json", action="store_true", help="print it as JSON, with every unit")
    how("--keys", help="press these with no terminal and print the screen: 'j enter 3'")
    add("--frames", action="store_true", help="with --keys, print the screen after every key")
    add("--width", type=at_least(20), metavar="N", help="of what is printed")
    add("--height", type=at_least(5), metavar="N", help="of what is printed")
    add("--now", type=timestamp, metavar="TIME", help="count ages and pauses from then (RFC 3339)")
    add("--readonly", action="store_true", help="always so: the floor never changes the ledger")


def run(args: argparse.Namespace) -> int:
    from flywheel.paths import Paths
    from flywheel.views.floor.source import Source

    if args.frames and args.keys is None:
        raise UsageError("--frames prints one screen for each key", fix="add --keys 'j enter'")
    if max(args.width or 0, args.height or 0) > _WIDEST:
        raise UsageError("no screen is that large", fix=f"give a size of at most {_WIDEST}")
    source = Source(Paths.find(args.dir), args.now)
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty() and os.getenv("TERM") != "dumb"
    if args.json:
        show_json(source.board)
    elif args.keys is not None:
        _play(source, args)
    elif args.once or args.plain or args.width or args.height or not is_interactive:
        _print(source, args)
    else:
        from flywheel.views.floor.app import FloorApp

        app = FloorApp(source)
        app.run()
        return app.return_code or 0
    return 0


def _print(source: "Source", args: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.text import Text

    from flywheel.views.floor.lines import printed

    console, is_terminal = Console(), sys.stdout.isatty()
    width = args.width or (console.width if is_terminal else _WIDEST)
    lines = list(printed(source.board, source.paths.root.name, source.title, width))
    if args.height and len(lines) > args.height:
        lines[args.height - 1 :] = [Text(f"… {len(lines) - args.height + 1:,} more lines", "dim")]
    if is_terminal and not args.plain and console.encoding.startswith("utf"):
        console.print(Text("\n").join(lines), soft_wrap=True)
    else:
        show("\n".join(line.plain for line in lines))


def _play(source: "Source", args: argparse.Namespace) -> None:
    import anyio

    from flywheel.views.floor.app import frames

    keys = ["escape" if key == "esc" else key for key in args.keys.replace(",", " ").split()]
    screens = anyio.run(frames, source, keys, (args.width or 100, args.height or 30))
    if args.frames:
        for key, screen in zip(["start", *keys], screens, strict=False):
            show("\n".join([f"--- {key}", *screen]))
    else:
        show("\n".join(screens[-1]))
