"""Waiting for a pull request's checks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import anyio

from flywheel.errors import Exit, FlywheelError
from flywheel.factory.shipping.options import ShipOptions
from flywheel.factory.shipping.upstream import Upstream
from flywheel.protocol.phrases import some
from flywheel.repo.github import Check

_PRECEDENTS = 3  # merged pull requests from which the expected checks are inferred


class NotGreen(FlywheelError):
    """Gates or checks failed, or could not be had for the commit that would land."""

    exit_code = Exit.GATES


@dataclass(frozen=True)
class Expectation:
    names: frozenset[str]
    required: bool  # named in the config, and so not to be skipped

    @classmethod
    async def of(cls, upstream: Upstream, ignored: Collection[str]) -> "Expectation":
        if required := upstream.factory.config.ship.required_checks:
            return cls(frozenset(required).difference(ignored), required=True)
        github = upstream.github
        seen = [
            frozenset(check.name for check in await github.check_runs(pull.head.sha))
            for pull in await github.latest_merged(upstream.branch, _PRECEDENTS)
        ]
        usual = frozenset.intersection(*seen) if seen else frozenset()
        return cls(usual.difference(ignored), required=False)

    def awaited(self, checks: Sequence[Check]) -> list[str]:
        """The checks that are pending or have yet to appear. Raises `NotGreen` if one is red."""

        def named(outcome: str) -> set[str]:
            return {check.name for check in checks if check.outcome == outcome}

        if failed := named("failure"):
            raise NotGreen(
                f"checks failed: {some(sorted(failed))}",
                fix="correct the unit or re-run the checks, then ship again",
            )
        if self.required and (skipped := self.names & named("skipped")):
            raise NotGreen(
                f"required-check-skipped: {some(sorted(skipped))}",
                fix="make it run on this pull request, or ship with --ignore-check NAME",
            )
        return sorted(named("pending") | (self.names - {check.name for check in checks}))


async def wait_for_checks(
    upstream: Upstream, commit: str, options: ShipOptions, say: Callable[[str], None]
) -> list[str]:
    """The names of the commit's checks, once all have passed and no new one has appeared."""
    github = upstream.github
    expectation = await Expectation.of(upstream, options.ignore_checks)
    deadline = anyio.current_time() + options.ci_timeout
    listed: list[str] | None = None
    awaited: list[str] = []
    while True:
        found = [*await github.check_runs(commit), *await github.statuses(commit)]
        checks = [check for check in found if check.name not in options.ignore_checks]
        listed_before, listed = listed, sorted(check.name for check in checks)
        awaited_before, awaited = awaited, expectation.awaited(checks)
        if not awaited and listed == listed_before:
            return listed
        if anyio.current_time() >= deadline:
            raise NotGreen(
                f"timed out waiting for {some(awaited) or 'the list of checks to settle'}",
                fix="ship again to go on waiting; --ignore-check NAME drops one that never runs",
            )
        if awaited and awaited != awaited_before:
            say(f"waiting for {some(awaited)}")
        await anyio.sleep_until(min(anyio.current_time() + options.poll, deadline))
