"""What a tree's commands see, and getting the tree ready for them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from flywheel.factory.context import Factory
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.setup import Preparation
from flywheel.factory.trees.variables import own_tools
from flywheel.ledger import Event, Header
from flywheel.repo import REPOSITORY_VARIABLES
from flywheel.runtime import Environment, Ran, run_command

_FIRST_GUEST_SLOT = 5000  # clear of the pool's own numbers


def environment(factory: Factory, site: Site, task: str, base: str) -> Environment:
    """For the agent, the gates and setup alike."""
    variables = {
        "FLYWHEEL_TASK": task,
        "FLYWHEEL_BASE": base,
        "FLYWHEEL_ROOT": str(factory.paths.root),
        "FLYWHEEL_WORKTREE": str(site.path),
        "FLYWHEEL_SLOT": str(site.slot if site.is_ours else _guest_slot(factory, site)),
    }
    if site.mirror:
        return site.mirror.environment(variables)
    # Python trusts bytecode by its source's size and second; the queue can try two commits in one.
    defaults = {"PYTHONDONTWRITEBYTECODE": "1"} if site.slot == 0 else {}
    common = Environment(set=variables, defaults=defaults, unset=REPOSITORY_VARIABLES)
    if site.path == factory.paths.root:
        return common
    return common | own_tools(factory.paths.root, site.path, factory.config.worktree.setup)


def _guest_slot(factory: Factory, site: Site) -> int:
    """A person's tree gets a number too, and keeps it: the first link that it could make."""
    folder = factory.paths.locks / "slots"
    name = Path(f"tree:{site.path}")  # dangling, or tools that follow links would walk in circles
    folder.mkdir(parents=True, exist_ok=True)

    def is_its_own(number: int) -> bool:
        link = folder / str(number)
        with suppress(FileExistsError):
            link.symlink_to(name)
        return link.readlink() == name

    return next(filter(is_its_own, count(_FIRST_GUEST_SLOT)))


async def run_in(
    factory: Factory, site: Site, command: str, *, task: str, base: str, log: Path, timeout: float
) -> Ran:
    """Run a shell command in a tree. Commands in one of our trees, or for one unit, take turns."""
    owner = f"@slot-{site.slot}" if site.is_ours else task
    run = site.mirror.run if site.mirror else partial(run_command, factory.host, cwd=site.path)
    return await run(
        command,
        stem=factory.paths.run(owner, "command"),
        log=log,
        environment=environment(factory, site, task, base),
        timeout=timeout,
    )


async def prepare(
    factory: Factory, site: Site, headers: Sequence[Header], *, task: str, base: str
) -> Event | None:
    """Get one of our trees ready for the units with these headers.

    Returns the `worktree_setup` event, with a `reason` if it failed, or None if nothing was to do.
    """
    log = factory.paths.run(f"@slot-{site.slot}", "setup", ".log")
    timeout = factory.config.worktree.setup_timeout
    kind = Preparation
    if site.mirror:
        from flywheel.factory.remote.setup import FarPreparation

        kind = FarPreparation
    return await kind(
        factory,
        site,
        headers,
        task,
        run=partial(run_in, factory, site, task=task, base=base, log=log, timeout=timeout),
        environment=partial(environment, factory, site, task, base),
    ).carry_out()
