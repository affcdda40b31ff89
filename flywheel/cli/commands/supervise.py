"""Adopt unwatched agents, and validate finished units.

A single pass exits 5 if a unit that it measured is red. The agents that it adopts or resumes are
followed by a process that it leaves behind.

Example:
  flywheel supervise --interval 30s --resume-limited
"""

import argparse
from typing import TYPE_CHECKING

from flywheel.cli._flags import duration
from flywheel.cli._output import show, show_json
from flywheel.cli._session import in_factory
from flywheel.errors import Exit, UsageError

if TYPE_CHECKING:
    from flywheel.factory.context import Factory

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--once", action="store_true", help="make one pass (the default without --interval)")
    add("--interval", type=duration, default=0, metavar="DUR", help="keep making passes")
    add("--resume-limited", action="store_true", help="resume units whose rate limit has reset")
    add("--follow", action="store_true", help="only see the named units' attempts to their end")
    add("tasks", nargs="*", metavar="TASK")
    add("--session", default="", help="the lead's session (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.operate.attendants import Attendants, follow
    from flywheel.factory.operate.supervise import keep_doing, supervise

    if args.follow != bool(args.tasks):
        raise UsageError("--follow and tasks go together", fix="flywheel supervise --follow TASK")
    repeats = bool(args.interval) and not args.once

    async def one_pass(attendants: Attendants) -> int:
        done = await supervise(attendants, resume_limited=args.resume_limited)
        if args.json:
            show_json(done, indent=-1 if repeats else 2)
        else:
            for resumption in done.resumed:
                attendants.factory.say(str(resumption))
            if not repeats:
                show(f"{len(done.adopted)} adopted, {len(done.measured)} measured")
        return Exit.OK if all(done.measured.values()) else Exit.GATES

    async def main(factory: "Factory") -> int:
        factory.session = factory.session or "supervise"
        if args.follow:
            await follow(factory, args.tasks)
        elif repeats:
            await keep_doing(factory, one_pass, args.interval)
        else:
            return await one_pass(Attendants(factory))
        return Exit.OK

    return in_factory(args, main)
