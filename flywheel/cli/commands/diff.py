"""Show a unit's change: what is in its tree now, or what it landed as.

Example:
  flywheel diff parser
"""

import argparse

from flywheel.cli._output import show, show_json, warn
from flywheel.cli._session import in_factory

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task")
    parser.add_argument("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.protocol.phrases import some
    from flywheel.views.diff import unit_diff
    from flywheel.views.text import visible

    diff = in_factory(args, lambda factory: unit_diff(factory, args.task))
    if args.json:
        show_json(diff)
        return 0
    if diff.patch:
        show(visible(diff.patch).removesuffix("\n"))
    if diff.outside:
        warn(f"changed outside the owns of {diff.task}: {some(diff.outside)}")
    return 0
