"""Thaw the factory, and continue the agents that were stopped.

Example:
  flywheel resume --session me
"""

import argparse

from flywheel.cli._output import show
from flywheel.cli._session import in_factory, required_session
from flywheel.errors import Exit

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")
    add("--note", default="", metavar="TEXT", help="why")
    add("--no-redispatch", action="store_true", help="only thaw")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.operate.suspension import resume

    required_session(args, "a thaw")
    resumed = in_factory(
        args, lambda factory: resume(factory, note=args.note, redispatch=not args.no_redispatch)
    )
    for resumption in resumed:
        show(str(resumption))
    return Exit.OK
