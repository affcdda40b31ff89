"""Wait until units' attempts end.

Exits 4 if any ended uncleanly, and 8 on a timeout.

Example:
  flywheel wait api docs --timeout 1h
"""

import argparse

from flywheel.cli._flags import duration, positive_duration
from flywheel.cli._output import show_json
from flywheel.cli._session import in_factory
from flywheel.errors import Exit, Inconclusive

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", nargs="+", metavar="TASK")
    add("--timeout", type=duration, default=0, metavar="DUR", help="give up (default: never)")
    add(
        "--interval",
        type=positive_duration,
        default=1,
        metavar="DUR",
        help="between looks (default: 1s)",
    )
    add("--notify", metavar="CMD", help="run this on return, with $FLYWHEEL_FINISHED set")
    add("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.operate.wait import wait
    from flywheel.protocol.steps import exit_code

    try:
        endings = in_factory(
            args,
            lambda factory: wait(factory, args.tasks, timeout=args.timeout, interval=args.interval),
        )
    except Inconclusive as error:
        _notify(args, f"{','.join(args.tasks)} - reason=timeout exit={error.exit_code:d}")
        raise
    if args.json:
        show_json(endings)
    code = Exit.UNCLEAN if any(map(exit_code, endings)) else Exit.OK
    _notify(
        args, "\n".join(f"{e.task} {e.attempt} reason={e.reason} exit={code:d}" for e in endings)
    )
    return code


def _notify(args: argparse.Namespace, finished: str) -> None:
    if args.notify:
        from flywheel.cli._notify import notify

        notify(args.notify, finished)
