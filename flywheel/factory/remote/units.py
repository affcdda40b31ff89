"""A unit's way to its host, and its gates' way back there."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from flywheel.errors import Refusal
from flywheel.factory.attempts.checks import require_program
from flywheel.factory.attempts.draft import Draft
from flywheel.factory.attempts.manifest import load_manifest
from flywheel.factory.briefs import read_brief
from flywheel.factory.context import Factory
from flywheel.factory.remote.hosts import LOCAL, hosts_of
from flywheel.factory.remote.launch import far_program
from flywheel.factory.remote.machine import Machine
from flywheel.factory.remote.seats import Seats
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.work import Work
from flywheel.protocol import history as past
from flywheel.protocol.history import History
from flywheel.protocol.lost import HOST_LEFT, host_left
from flywheel.runtime import HostGone

_NEW_SESSION = b"""

An earlier session began this task on another machine. What was saved of its work is in your tree.

"""
_MOST_HOSTS = 3  # that may go away under one dispatch


async def dispatch_on_a_host(
    factory: Factory,
    attempt: Draft,
    site: Site,
    base: str,
    dispatch: Callable[[Draft, Site, bool], Awaitable[None]],
    *,
    is_new: bool,
) -> None:
    """Call `dispatch` with the attempt as it must be on the chosen machine, and its site there."""
    hosts, home = hosts_of(factory), _home(factory.history(attempt.task), attempt.session)
    if not site.is_ours and hosts.entries and LOCAL not in hosts.entries:
        raise Refusal(
            "host",
            f"with `hosts` set, units run only there, and {site.path} is on this machine",
            fix='pass --worktree, or add {"name": "local"} to `hosts`',
        )
    if not (site.is_ours and hosts.entries):
        return await dispatch(_moved(factory, attempt, home, ""), site, is_new)

    program = far_program(attempt.worker)[0]
    tries_left = _MOST_HOSTS
    while True:
        try:
            async with hosts.placement.slot(attempt.task, program, home) as machine:
                if not machine:
                    require_program(factory, attempt.worker)
                    return await dispatch(_moved(factory, attempt, home, ""), site, is_new)
                async with _seated(factory, attempt, machine, site, base, is_new) as there:
                    return await dispatch(
                        _moved(factory, attempt, home, machine.name), there, is_new
                    )
        except HostGone as gone:
            if not (tries_left := tries_left - 1):
                raise
            factory.warn(f"{attempt.task} goes to another host: {gone.problem}")
            home, is_new = None, False


def _home(history: History, session: str) -> str | None:
    """The machine that holds `session`, unless it was given up."""
    told = [e for e in history if session and e.session == session and e.attempt]
    later = (
        e for e in history if told and e.kind == "dispatched" and e.attempt == told[-1].attempt
    )
    sent, latest = next(later, None), past.last(history, "dispatched")
    if not (sent and latest) or sent.host != latest.host:
        return None
    return None if any(map(host_left, history[history.index(sent) :])) else sent.host


def _moved(factory: Factory, attempt: Draft, home: str | None, host: str) -> Draft:
    """Away from its session, an attempt starts a new one, which has never seen the brief."""
    plan = past.plan(factory.history(attempt.task))
    if not attempt.session or host == home or not plan:
        return attempt
    prompt = read_brief(factory.paths.root / plan.brief) + _NEW_SESSION + attempt.prompt
    return replace(attempt, session="", prompt=prompt)


@asynccontextmanager
async def _seated(
    factory: Factory, attempt: Draft, machine: Machine, site: Site, base: str, is_new: bool
) -> AsyncIterator[Site]:
    task, seats, link = attempt.task, Seats(factory, machine.name), machine.link
    with seats.take(task) as seat:
        if late := seats.late_job(seat):
            await link.call(partial(link.host.end, late))
        is_its_own = not is_new and seats.holder(seat) == task
        seats.give(seat, task)
        mirror = hosts_of(factory).mirror_at(machine, seat, site.tree, task)
        mirror.needs_env = attempt.header.needs_env
        if is_new:
            await mirror.start_afresh(base)
        else:
            content = (await site.tree.snapshot()).tree
            await mirror.push(base, content, opening=mirror.opening(hand_over=not is_its_own))
        yield replace(site, mirror=mirror)


async def on_its_host(factory: Factory, task: str, work: Work) -> Work:
    """`work`, with its site's mirror brought up to it. Raises `HostGone` if it has none now."""
    history = factory.history(task)
    sent, ending = past.last(history, "dispatched"), past.last(history, "finished")
    manifest = sent and load_manifest(factory.paths, task, sent.attempt)
    if not (manifest and manifest.away) or (ending and host_left(ending)):
        raise HostGone(HOST_LEFT)
    mirror = await hosts_of(factory).mirror(task, manifest.away)
    await mirror.push(work.base, work.snapshot.tree)
    return replace(work, site=replace(work.site, mirror=mirror))
