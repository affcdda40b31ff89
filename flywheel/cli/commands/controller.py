"""Keep the factory going: adopt, resume, freeze, thaw and record health.

It never dispatches new work. Exits 6 if another controller is live.

Example:
  flywheel controller --health-every 1m
"""

import argparse
from typing import TYPE_CHECKING

from flywheel.cli._flags import duration
from flywheel.cli._session import in_factory
from flywheel.errors import Exit

if TYPE_CHECKING:
    from flywheel.factory.context import Factory

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--once", action="store_true", help="make one tick")
    add(
        "--interval", type=duration, default=0, metavar="DUR", help="(default: controller.interval)"
    )
    add(
        "--health-every",
        type=duration,
        default="5m",
        metavar="DUR",
        help="0 is never (default: 5m)",
    )


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.operate.attendants import Attendants
    from flywheel.factory.operate.controller import controlling
    from flywheel.factory.operate.supervise import keep_doing

    async def main(factory: "Factory") -> None:
        factory.session = factory.session or "controller"
        with controlling(factory, health_every=args.health_every) as controller:
            if args.once:
                await controller.tick(Attendants(factory))
                counts = (f"{n} {status}" for status, n in factory.state.counts().items())
                factory.say(f"tick: {', '.join(counts) or 'no units'}")
            else:
                interval = args.interval or factory.config.controller.interval
                await keep_doing(factory, controller.tick, interval)

    in_factory(args, main)
    return Exit.OK
