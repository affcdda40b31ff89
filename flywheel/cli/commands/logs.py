"""Show what a unit's agent said and did, as readable text.

Lines that start with `>` are tool calls, and with `!` things that went wrong. With -f it waits
for the unit to start, and follows it through its corrections until nothing is working on it.

Example:
  flywheel logs parser -f
"""

import argparse
import sys

from flywheel.cli._output import show, show_json

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("attempt", nargs="?", default="", help="such as r1 or c2 (default: the latest)")
    add("-f", "--follow", action="store_true", help="keep printing while the agent runs")
    add("--json", action="store_true", help="print one JSON object a line")


def run(args: argparse.Namespace) -> int:
    from flywheel.paths import Paths
    from flywheel.views.logs import UnitLog
    from flywheel.views.stream import passage_text

    log = UnitLog(Paths.find(args.dir), args.task)
    for attempt, passage in (log.follow if args.follow else log.read)(args.attempt):
        if args.json:
            show_json({"attempt": attempt, **passage._asdict()}, indent=-1)
        else:
            show(passage_text(passage))
        if args.follow:
            sys.stdout.flush()
    return 0
