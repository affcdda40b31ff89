"""Tell one unit's story: each attempt, reading and verdict, and where the evidence is.

Example:
  flywheel explain parser
"""

import argparse

from flywheel.cli._output import show_view

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task")
    parser.add_argument("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.views.explain import explanation, story_lines

    show_view(args, explanation(Reader(Paths.find(args.dir).home).state, args.task), story_lines)
    return 0
