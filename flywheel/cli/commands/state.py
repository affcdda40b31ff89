"""Derive state.json and flywheel.md from the ledger, and print the state.

Example:
  flywheel state
"""

import argparse

from flywheel.cli._output import show_json

GROUP = "Ledger"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="the default, and the only form")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader, document, write_projections
    from flywheel.paths import Paths
    from flywheel.protocol.groups import groups

    paths = Paths.find(args.dir)
    state = Reader(paths.home).state
    reviewed = groups(state)
    write_projections(paths, state, reviewed)
    show_json(document(state, reviewed))
    return 0
