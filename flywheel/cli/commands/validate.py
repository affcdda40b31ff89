"""Run a unit's gates and its owns check, and record the readings.

Exits 5 if a gate fails or a path outside the unit's owns has changed.

Example:
  flywheel validate parser
"""

import argparse

from flywheel.cli._output import show_json
from flywheel.cli._session import in_factory
from flywheel.errors import Exit

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task")
    parser.add_argument("--live", action="store_true", help="run its live gates too")
    parser.add_argument("--json", action="store_true", help="print the readings as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.gauges.validate import validate

    readings = in_factory(args, lambda factory: validate(factory, args.task, live=args.live))
    if args.json:
        show_json(readings)
    return Exit.GATES if readings.shortfalls else Exit.OK
