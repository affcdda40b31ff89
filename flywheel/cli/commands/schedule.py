"""Have systemd or launchd run `flywheel controller --once` now and again.

`tick` is what the timer runs when it has --fleet or --notify.

Example:
  flywheel schedule install --every 5m --notify 'notify-send "$FLYWHEEL_ANDON"'
  flywheel schedule status
"""

import argparse
from pathlib import Path

from flywheel.cli._flags import duration
from flywheel.cli._output import show, show_json, warn
from flywheel.errors import Exit, FlywheelError, UsageError

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("install", "status", "remove", "tick"))
    add("--every", type=duration, default=900, metavar="DUR", help="1m or more (default: 15m)")
    add("--fleet", action="store_true", help="one timer for every repository of the fleet")
    add("--notify", default="", metavar="CMD", help="run when something new is on the andon")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.config import Duration
    from flywheel.factory.operate.schedule import errand_of, timer_of
    from flywheel.paths import Paths

    if args.every < 60:
        raise UsageError("--every must be at least 1m", fix="for less, run `flywheel controller`")
    root = None if args.fleet else Paths.find(args.dir).root
    if args.action == "tick":
        return _tick(root, int(args.every), args.notify)
    timer, was_removed = timer_of(root), False
    if args.action == "install":
        timer.install(errand_of(root, int(args.every), args.notify))
    elif args.action == "remove":
        was_removed = timer.remove()
    status = timer.status()
    if args.json:
        show_json(status)
    elif status.installed:
        state = "active" if status.active else "installed, but not active"
        show(f"{status.name}: {state}, every {Duration(status.every)}\n  log: {status.log}")
    else:
        show(f"{status.name}: {'removed' if was_removed else 'not installed'}")
    return Exit.OK


def _tick(root: Path | None, every: int, command: str) -> int:
    from flywheel.cli._notify import notify
    from flywheel.factory.operate.fleet import Root, roots
    from flywheel.factory.operate.schedule import tick
    from flywheel.protocol.phrases import some

    failed = False
    news: list[str] = []
    for each in [Root(root.name, str(root))] if root else roots():
        try:
            worked, alerts = tick(Path(each.path), every)
        except (FlywheelError, OSError) as error:
            warn(f"{each.name}: {error}")
            worked, alerts = False, ["cannot be read"]
        failed |= not worked
        news += (f"{each.name}: {alert}" for alert in alerts)
    if news and command:
        notify(command, some(news, 20), variable="FLYWHEEL_ANDON")
    return Exit.ERROR if failed else Exit.OK
