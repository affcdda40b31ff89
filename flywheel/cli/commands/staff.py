"""Record who holds a role on the floor.

Example:
  flywheel staff --role lead --session ada
"""

import argparse

from flywheel.cli._output import show
from flywheel.cli._session import in_factory, required_session

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--role", default="lead", help="such as lead (the default), inspector or auditor")
    add("--session", default="", help="who holds it (default: $FLYWHEEL_SESSION)")
    add("--model", default="", help="the model behind that session")
    add("--note", default="", help="a remark for the record")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.log import log
    from flywheel.ledger import Event

    who = required_session(args, "a role")
    event = Event(kind="staffed", persona=args.role, session=who, model=args.model, note=args.note)
    in_factory(args, lambda factory: log(factory, [event]))
    show(f"{args.role or 'lead'}: {who}")
    return 0
