"""The checks that come before any money is spent."""

from flywheel.errors import Refusal
from flywheel.factory.attempts.checks import require_agent
from flywheel.factory.context import Factory
from flywheel.factory.landing.queue import MergeQueue
from flywheel.factory.landing.trial import landing_lock
from flywheel.factory.logs import tail
from flywheel.factory.wave.options import Options
from flywheel.protocol.readings import describe, passed


async def check_tools(factory: Factory, options: Options) -> None:
    require_agent(factory, factory.config.worker(options.worker))
    if options.land:
        await factory.repo.require_identity()


async def check_base(
    factory: Factory, queue: MergeQueue, base: str, options: Options
) -> frozenset[str]:
    """Run the project gates on the base. Returns those that are red and set aside."""
    if not queue.project_gates:
        return frozenset()
    factory.say(f"checking the base {base[:7]}")
    async with landing_lock(factory):
        readings = await queue.trials.run(
            base, queue.project_gates, base=base, stop_at_red=not options.allow_red_base
        )
    red = [reading for reading in readings if not passed(reading)]
    if red and red[0].gate == "setup":
        raise Refusal(
            "setup",
            f"{red[0].reason}\n{red[0].note}".strip(),
            fix="repair it, or change it with `flywheel config set worktree.setup COMMAND`",
        )
    if red and not options.allow_red_base:
        raise Refusal(
            "red-base",
            f"`{red[0].command}` fails on the base {base[:7]} ({describe(red[0])}), so no unit"
            f" could pass it\n{tail(factory.paths.root / red[0].path)}".strip(),
            fix="repair and commit it, or set that gate aside with --allow-red-base",
        )
    for reading in red:
        factory.warn(f"set aside, as it fails on the base: {reading.command}")
        queue.project_gates.remove(reading.command)
    return frozenset(reading.command for reading in red)
