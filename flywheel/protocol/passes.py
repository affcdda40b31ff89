"""Which readings a pass rests on, and which ones count for nothing."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol

from flywheel.ledger import Event, Header
from flywheel.protocol.history import History, since
from flywheel.protocol.owns import covers
from flywheel.protocol.readings import Readings

INCONCLUSIVE = "inconclusive"  # the reason on a reading that says nothing of the unit's work


class Trees(Protocol):
    def changed(self, old: str, new: str, workdirs: Collection[str]) -> list[str] | None:
        """The paths in which two trees differ; None if no repository in reach has both."""


class Grounds(NamedTuple):
    readings: Readings  # the best that there are; see their `shortfalls`
    out_of_sight: bool = False  # a tree that might have justified the pass cannot be found


def grounds(verdict: Event, history: History, header: Header, trees: Trees) -> Grounds:
    """The readings of the verdict's tree, or green ones of a tree that differs only outside owns.

    A shared checkout keeps changing under a unit, which could otherwise never pass there. What
    was found wrong with the very tree is never overruled.
    """
    own = Readings.of(history, header, verdict.tree)
    is_red = any(reading.reason != INCONCLUSIVE for reading in own.failed)
    if not own.shortfalls or not verdict.tree:
        return Grounds(own)

    recent = since(history, "finished")
    workdirs = {event.workdir for event in (*recent, verdict)} - {""}
    if trees.changed(verdict.tree, verdict.tree, workdirs) is None:
        return Grounds(own, out_of_sight=True)
    if is_red or (own.owns and own.owns.outside):
        return Grounds(own)
    unseen = False
    for tree in dict.fromkeys(e.tree for e in reversed(recent) if e.kind == "owns_checked"):
        if not (other := Readings.of(recent, header, tree)).shortfalls:
            changed = trees.changed(tree, verdict.tree, workdirs)
            unseen |= changed is None
            if changed is not None and not any(covers(header.owns, path) for path in changed):
                return Grounds(other)
    return Grounds(own, out_of_sight=unseen)


def quiet_commands(headers: Iterable[Header]) -> set[str]:
    """The gates that must have the machine to themselves."""
    return {
        command
        for h in headers
        for gates, quiet in ((h.gates, h.quiet_gates), (h.live_gates, h.quiet_live_gates))
        for number, command in enumerate(gates, 1)
        if number in quiet
    }
