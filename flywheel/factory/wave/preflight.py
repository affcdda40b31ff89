"""The checks that come before any money is spent."""

import shlex
from pathlib import Path

from flywheel.errors import Refusal
from flywheel.factory.attempts.checks import require_agent
from flywheel.factory.context import Factory
from flywheel.factory.excerpts import tail
from flywheel.factory.landing.queue import MergeQueue
from flywheel.factory.landing.trial import landing_lock
from flywheel.factory.trees.borrowed import worth_carrying
from flywheel.factory.trees.setup import setup_refusal
from flywheel.factory.wave.options import Options
from flywheel.ledger import Event
from flywheel.protocol.readings import describe, passed

_MOST_OFFERED = 20


async def check_tools(factory: Factory, options: Options) -> None:
    await factory.repo.require_recent_git()
    require_agent(factory, factory.config.worker(options.worker), is_here=False)
    if (review := options.policy(factory.config).review).required:
        from flywheel.factory.review.reviewers import reviewer_for

        for member in review.panel:
            require_agent(factory, reviewer_for(factory.config, member.persona).worker)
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
        raise setup_refusal(red[0])
    if red and not options.allow_red_base:
        raise Refusal(
            "red-base",
            f"`{red[0].command}` fails on the base {base[:7]} ({describe(red[0])}), so no unit"
            f" could pass it\n{tail(factory.paths.root / red[0].path)}".strip(),
            fix=await _to_mend_the_base(factory, red[0]),
        )
    for reading in red:
        factory.warn(f"set aside, as it fails on the base: {reading.command}")
        queue.project_gates.remove(reading.command)
    return frozenset(reading.command for reading in red)


async def _to_mend_the_base(factory: Factory, red: Event) -> str:
    fix = "repair and commit it, or set that gate aside with --allow-red-base"
    root, carried = factory.paths.root, factory.config.worktree.carry
    if not (missing := await worth_carrying(factory.repo, root / red.workdir, carried)):
        return fix
    output = tail(root / red.path, 200)
    missing.sort(key=lambda name: Path(name).stem not in output)
    paths = shlex.quote(",".join([*carried, *missing[:_MOST_OFFERED]]))
    return (
        f"{fix}.\n  If it passes in your checkout, trees may lack git-ignored files that it has."
        f" Copy in those that it needs: flywheel config set worktree.carry {paths}"
    )
