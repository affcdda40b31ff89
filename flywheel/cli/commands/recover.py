"""Check the record, and say what each unit needs next.

Exits 1 if the record fails its checks or a unit needs investigating.

Example:
  flywheel recover --apply
"""

import argparse

from flywheel.cli._flags import duration
from flywheel.cli._output import show, show_json
from flywheel.cli._session import in_factory, session_of
from flywheel.errors import Exit

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--apply", action="store_true", help="adopt, mark lost, validate again and rebase")
    add("--all", action="store_true", help="list landed and dormant units too")
    add("--dormant-after", type=duration, default="168h", metavar="DUR", help="0 is never")
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.operate.recover import recover
    from flywheel.views.recovery import recovery_text

    recovery = in_factory(
        args, lambda factory: recover(factory, apply=args.apply, dormant_after=args.dormant_after)
    )
    if args.json:
        show_json(recovery)
    else:
        show(recovery_text(recovery, session=session_of(args), everything=args.all))
    return Exit.OK if recovery.is_sound else Exit.ERROR
