"""Run a unit's gates and its owns check, and record the readings.

Exits 5 if a gate fails or a path outside the unit's owns has changed.

Example:
  flywheel validate parser
"""

import argparse
from pathlib import Path

from flywheel.cli._output import show_json
from flywheel.cli._session import in_factory
from flywheel.errors import Exit, UsageError

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task")
    parser.add_argument("--live", action="store_true", help="run its live gates too")
    parser.add_argument("--workdir", type=Path, metavar="DIR", help="measure this checkout")
    parser.add_argument(
        "--carry",
        action="append",
        default=[],
        metavar="PATH",
        help="copy this untracked file or folder from the root into --workdir first (repeatable)",
    )
    parser.add_argument("--json", action="store_true", help="print the readings as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.gauges.validate import validate

    if args.carry and not args.workdir:
        raise UsageError("--carry needs a tree to copy into", fix="add --workdir DIR")
    readings = in_factory(
        args,
        lambda factory: validate(
            factory, args.task, live=args.live, workdir=args.workdir, carry=args.carry
        ),
    )
    if args.json:
        show_json(readings)
    return Exit.GATES if readings.shortfalls else Exit.OK
