"""Freeze the factory, so that nothing is dispatched.

Example:
  flywheel suspend --session me --stop --until 07:30
"""

import argparse
import time
from datetime import datetime, timedelta

from flywheel.cli._output import show
from flywheel.cli._session import in_factory, required_session
from flywheel.errors import Exit

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")
    add("--reason", default="", metavar="TEXT", help="why")
    add("--until", type=_moment, default=0, metavar="TIME", help="RFC 3339, or a local HH:MM")
    add("--stop", action="store_true", help="also stop running agents, and keep their work")


def run(args: argparse.Namespace) -> int:
    import shlex

    from flywheel.factory.operate.suspension import suspend

    session = required_session(args, "a suspension")
    in_factory(
        args, lambda factory: suspend(factory, note=args.reason, until=args.until, stop=args.stop)
    )
    show(f"suspended; to thaw: flywheel resume --session {shlex.quote(session)}")
    return Exit.OK


def _moment(text: str) -> int:
    from flywheel.ledger import SECOND, parse_ts

    if (moment := parse_ts(text)) is None:
        try:
            clock = datetime.strptime(text, "%H:%M").time()
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is neither RFC 3339 nor HH:MM") from None
        now = datetime.now()
        day = now.date() + timedelta(days=clock <= now.time())
        moment = int(datetime.combine(day, clock).timestamp()) * SECOND
    if moment <= time.time_ns():
        raise argparse.ArgumentTypeError(f"{text} has passed")
    return moment
