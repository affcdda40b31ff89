"""Write a line in the ledger's journal.

It changes no status, and is never taken for a learning.

Example:
  flywheel note 'waiting for the API key' --task parser
"""

import argparse

from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="TEXT")
    add("--task", default="", help="the unit that it is about")
    add("--session", default="", help="its author (default: $FLYWHEEL_SESSION)")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.context import Factory
    from flywheel.factory.facts import not_planned
    from flywheel.ledger import Event

    if not (text := " ".join(args.words).strip()):
        raise UsageError("the note is empty", fix="flywheel note 'some text'")

    async def note(factory: Factory) -> None:
        if args.task and not factory.state.unit(args.task):
            raise not_planned(args.task)
        await factory.record(Event(kind="note", task=args.task, session=factory.session, note=text))

    in_factory(args, note)
    return 0
