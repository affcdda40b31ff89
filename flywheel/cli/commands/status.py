"""Say how many units are where, and list those that have not landed.

Example:
  flywheel status --json
"""

import argparse

from flywheel.cli._output import show, show_json

GROUP = "Start here"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.views.status import status, status_text

    state = Reader(Paths.find(args.dir).home).state
    if args.json:
        show_json(status(state))
    else:
        show(status_text(state))
    return 0
