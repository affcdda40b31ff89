"""Move a unit's change onto a newer base.

This frees a unit that was stacked on another, once that one has landed as a squash.
A conflict changes nothing. A rebased unit is validated and inspected again.

Example:
  flywheel rebase parser
"""

import argparse

from flywheel.cli._session import in_factory

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--onto", default="", metavar="REF", help="the new base (default: the integration branch)")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.landing.rebase import rebase

    in_factory(args, lambda factory: rebase(factory, args.task, onto=args.onto))
    return 0
