"""What can be checked at no cost. A check is a function in `CHECKS`."""

from collections.abc import AsyncIterator, Callable
from typing import Literal

from msgspec import Struct

from flywheel import config
from flywheel.errors import FlywheelError
from flywheel.factory.context import Factory
from flywheel.factory.landing.integration import integration_tip, no_integration_branch
from flywheel.ledger import log_files


class Check(Struct, frozen=True):
    name: str
    level: Literal["ok", "warn", "fail"]
    detail: str
    fix: str = ""

    def __str__(self) -> str:
        fix = self.fix and f"\n  fix: {self.fix}"
        return f"{self.name}: {'' if self.level == 'ok' else f'{self.level}: '}{self.detail}{fix}"


async def git(factory: Factory) -> AsyncIterator[Check]:
    version = await factory.repo.require_recent_git()
    await factory.repo.require_commit()
    await factory.repo.require_identity()
    yield Check("git", "ok", version)


async def integration_branch(factory: Factory) -> AsyncIterator[Check]:
    name = "integration branch"
    if branch := (await integration_tip(factory))[0].removeprefix("origin/"):
        source = "integration.branch" if factory.config.integration.branch else "detected"
        yield Check(name, "ok", f"{branch} ({source})")
    else:
        wanted = " or ".join(factory.config.integration.names)
        yield Check(name, "warn", f"{wanted} does not resolve", no_integration_branch(factory).fix)


async def settings(factory: Factory) -> AsyncIterator[Check]:
    for problem in config.advice(factory.config):
        yield Check("config", "warn", problem)
    if not factory.config.review.group_gates:
        fix = "flywheel init --gate COMMAND"
        yield Check("gates", "warn", "no project gate guards the target branch", fix)


async def ledger(factory: Factory) -> AsyncIterator[Check]:
    """It is safe when git ignores it, and when git tracks it and merges it by union."""
    git, paths = factory.repo.git, factory.paths
    file = paths.home / log_files(paths.home)[-1]
    if not file.exists() or not await factory.repo.commit_of("HEAD"):
        return
    name = paths.relative(file)
    if await git.fields("ls-files", "-z", "--others", "--exclude-standard", "--", name):
        detail = "it is untracked and not ignored, so `git clean` would delete it"
        yield Check("ledger", "warn", detail, "commit .flywheel, or ignore it")
    elif await git.fields("ls-files", "-z", "--", name):
        if (await git.fields("check-attr", "-z", "merge", "--", name))[-1] != b"union":
            detail = "it is committed without merge=union, so branches will conflict in it"
            yield Check("ledger", "warn", detail, "flywheel init --track")


async def hosts(factory: Factory) -> AsyncIterator[Check]:
    if factory.config.hosts:
        from flywheel.factory.remote.health import check_hosts

        for host in await check_hosts(factory, factory.config.worker("")):
            yield Check(f"host {host.name}", "ok" if host.is_fit else "fail", host.detail, host.fix)


CHECKS: list[Callable[[Factory], AsyncIterator[Check]]] = [
    git,
    integration_branch,
    settings,
    ledger,
    hosts,
]


async def run_checks(factory: Factory) -> list[Check]:
    """A check that raises `FlywheelError` has failed, and the others still run."""
    found: list[Check] = []
    for check in CHECKS:
        try:
            found += [result async for result in check(factory)]
        except FlywheelError as error:
            found.append(Check(check.__name__.replace("_", " "), "fail", error.problem, error.fix))
    return found
