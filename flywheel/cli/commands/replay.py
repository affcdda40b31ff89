"""Print the ledger events that a recorded agent stream yields.

It needs no repository, and writes nothing.

Example:
  flywheel replay .flywheel/runs/parser.r1.jsonl --adapter claude
"""

import argparse
import sys

from flywheel.cli._flags import timestamp
from flywheel.cli._output import show

GROUP = "Other"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", help="the agent's stdout; - is stdin")
    add("--adapter", required=True, help="the agent that printed it")
    add("--workdir", default="", metavar="DIR", help="the tree that it ran in")
    add("--rc", type=int, default=0, metavar="N", help="its exit status (default: 0)")
    add("--now", type=timestamp, metavar="TIME", help="when it ended, in RFC 3339 (default: now)")
    add("--json", action="store_true", help="print each event as a ledger line")


def run(args: argparse.Namespace) -> int:
    import time
    from functools import partial

    from flywheel._library.recordings import replay
    from flywheel.ledger import encode, format_ts
    from flywheel.views.events import telling_keys
    from flywheel.views.text import json_safe

    now = time.time_ns() if args.now is None else args.now
    with sys.stdin.buffer if args.file == "-" else open(args.file, "rb") as file:
        chunks = iter(partial(file.read, 1 << 17), b"")  # fits in the CPU's cache
        for event in replay(chunks, args.adapter, workdir=args.workdir, rc=args.rc, now_ns=now):
            if args.json:
                line = encode(event, ts=format_ts(now), prev="")
                sys.stdout.buffer.write(json_safe(line) + b"\n")
            else:
                show(f"{event.kind} {telling_keys(event)}")
    return 0
