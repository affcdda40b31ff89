"""Say what was spent, by unit and by model, reviews included.

Example:
  flywheel cost --json
"""

import argparse

from flywheel.cli._output import show_view

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.views.spend import spend, spend_lines

    show_view(args, spend(Reader(Paths.find(args.dir).home).events()), spend_lines)
    return 0
