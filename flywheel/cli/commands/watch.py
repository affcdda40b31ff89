"""Print one line for each event, as it is recorded, until Ctrl-C.

Example:
  flywheel watch --last 50
"""

import argparse
import sys
import time

from flywheel.cli._flags import at_least, positive_duration
from flywheel.cli._output import show, show_json, warn

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--once", action="store_true", help="print the latest events and return")
    add("--last", type=at_least(0), default=20, metavar="N", help="start with N (default: 20)")
    add("--interval", type=positive_duration, default=0.25, metavar="DUR", help="default: 250ms")
    add("--json", action="store_true", help="print one JSON object a line")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.protocol.andon import stale_health
    from flywheel.views.events import event_document, event_line

    reader = Reader(Paths.find(args.dir).home)
    events, was_stale = reader.last(args.last), False
    while True:
        for event in events:
            show_json(event_document(event), indent=-1) if args.json else show(event_line(event))
        sys.stdout.flush()
        if (stale := stale_health(reader.state, time.time_ns())) and not was_stale:
            warn(f"health STALE: {stale.detail}")
        if args.once:
            return 0
        time.sleep(args.interval)
        events, was_stale = reader.news(), bool(stale)
