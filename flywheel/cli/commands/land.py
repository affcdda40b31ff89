"""Land a passed unit through the merge queue.

Example:
  flywheel land parser --merge
"""

import argparse

from flywheel.cli._session import in_factory

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--merge", action="store_true", required=True, help="merge, measure and move the target")
    add("--onto", default="", metavar="BRANCH", help="the target (default: the current branch)")
    add("--allow-untriaged", default="", metavar="REASON", help="land over untriaged signals")
    add("--note", default="")
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.landing.merge import land_by_merge

    in_factory(
        args,
        lambda factory: land_by_merge(
            factory, args.task, onto=args.onto, note=args.note, allow_untriaged=args.allow_untriaged
        ),
    )
    return 0
