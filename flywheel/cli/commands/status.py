"""Say how many units are where, what needs you, and what it has cost.

With --health it prints the controller's latest record instead, and exits 1 if that is stale.

Example:
  flywheel status --json
"""

import argparse
import time

from flywheel.cli._flags import positive_duration
from flywheel.cli._output import show, show_json
from flywheel.errors import Exit, UsageError

GROUP = "Start here"

_STALE_AFTER = 600  # seconds


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print it as JSON")
    add("--health", action="store_true", help="print the controller's latest record")
    add("--stale-after", type=positive_duration, metavar="DUR", help="for --health (default: 10m)")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.views.status import status, status_lines

    if args.stale_after and not args.health:
        raise UsageError("--stale-after is for --health", fix="add --health")
    paths = Paths.find(args.dir)
    state, now = Reader(paths.home).state, time.time_ns()
    if args.health:
        from flywheel.views.health import latest_health

        report = latest_health(state, now, args.stale_after or _STALE_AFTER)
        if args.json:
            show_json(report)
        else:
            show(report.text(now) if report else "health: none recorded")
        return Exit.ERROR if report and report.stale else Exit.OK
    if args.json:
        show_json(status(paths, state, now))
    else:
        show("\n".join(status_lines(paths, state, now)))
    return Exit.OK
