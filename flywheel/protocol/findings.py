"""A unit's review findings, and what has become of each.

A finding closes when a later review no longer reports it, or when the lead dismisses it. What its
worker says of it is kept, and changes nothing.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from flywheel.ledger import DIMENSIONS, Event
from flywheel.protocol import history as past
from flywheel.protocol.history import History
from flywheel.protocol.owns import covers

SEVERITIES = ("blocker", "major", "minor", "nit")
BLOCKING = SEVERITIES[:2]
INTEGRATION = "integration"
DISMISSED = "dismissed:"  # how the note of a dismissal begins

Histories = Callable[[str], History]  # `State.history`: a group's findings close in its own history

_ID = re.compile(rf"-r(\d{{1,9}})-(?:({'|'.join(DIMENSIONS)})-)?\d+\Z")


@dataclass
class Finding:
    event: Event
    round: int
    dimension: str  # a panel persona, `integration`, or "" from a general review
    answers: list[Event] = field(default_factory=list)  # the worker's
    dismissal: Event | None = None
    ended_in: int = 0  # the later round that closed it, or that reported it again
    successor: str = ""  # the id under which it was reported again

    @classmethod
    def of(cls, event: Event) -> "Finding":
        number, dimension = match.groups("") if (match := _ID.search(event.finding)) else ("0", "")
        is_of_a_group = event.persona == f"reviewer:{INTEGRATION}"
        return cls(event, int(number), INTEGRATION if is_of_a_group else dimension)

    @property
    def id(self) -> str:
        return self.event.finding

    @property
    def claim(self) -> tuple[str, str]:
        """What makes two reports the same finding."""
        return self.event.path, "".join(self.event.title.casefold().split())

    @property
    def is_open(self) -> bool:
        return not (self.dismissal or self.ended_in)

    @property
    def blocks(self) -> bool:
        return self.is_open and self.event.severity in BLOCKING

    @property
    def status(self) -> str:
        if self.dismissal:
            why = self.dismissal.note.removeprefix(DISMISSED).strip()
            return f"dismissed by {self.dismissal.session}: {why}"
        if self.successor:
            return f"re-reported in round {self.ended_in} as {self.successor}"
        return f"closed in round {self.ended_in}" if self.ended_in else "open"


class Round(NamedTuple):
    number: int
    reviews: list[Event]  # one general review, or those of a panel's members


def is_by_an_agent(event: Event) -> bool:
    """A review that an agent completed. Verdicts by hand and crashes name no adapter."""
    return event.kind in ("reviewed", "group_reviewed") and bool(event.adapter)


def rounds(history: History) -> list[Round]:
    """The completed agent rounds. A panel's reviews are one round until a dimension repeats."""
    found: list[Round] = []
    for event in filter(is_by_an_agent, history):
        number = event.round or _round_after(found, [event.category])
        if not found or found[-1].number != number:
            found.append(Round(number, []))
        found[-1].reviews.append(event)
    return found


def next_round(history: History, dimensions: Iterable[str] = ("",), tree: str = "") -> int:
    """The round that these reviews of `tree` belong to: a panel that was cut short goes on."""
    done = rounds(history)
    return _round_after(done, dimensions if done and done[-1].reviews[-1].tree == tree else [""])


def _round_after(done: list[Round], dimensions: Iterable[str]) -> int:
    if not done:
        return 1
    heard, wanted = {review.category for review in done[-1].reviews}, set(dimensions)
    return done[-1].number + bool(heard & wanted or "" in heard | wanted)


def findings(history: History, histories: Histories) -> list[Finding]:
    """Every finding of a unit or a group, oldest first."""
    if not any(event.kind == "review_finding" for event in history):
        return []
    numbers = {id(review): r.number for r in rounds(history) for review in r.reviews}
    workers = past.worker_sessions(history)
    found: list[Finding] = []
    by_id: dict[str, Finding] = {}
    dismissals: dict[tuple[str, str], Event] = {}
    standing: list[Finding] = []
    fresh: list[Finding] = []  # written just before the review that reports them
    for event in history:
        if event.kind == "review_finding":
            found.append(finding := Finding.of(event))
            by_id[finding.id] = finding
            if finding.dimension != INTEGRATION:
                fresh.append(finding)
        elif event.kind == "finding_response" and (answered := by_id.get(event.finding)):
            if _dismisses(event, workers):
                answered.dismissal = event
                dismissals.setdefault(answered.claim, event)
            else:
                answered.answers.append(event)
        elif event.kind == "reviewed" and is_by_an_agent(event):
            judged = (old for old in standing if event.category in ("", old.dimension))
            _end(judged, numbers[id(event)], fresh)
            standing, fresh = [old for old in standing if not old.ended_in] + fresh, []
    _end_by_their_groups([f for f in found if f.dimension == INTEGRATION], histories)
    for finding in found:
        if not finding.dismissal and not finding.ended_in:
            finding.dismissal = dismissals.get(finding.claim)
        elif not finding.dismissal and (dismissal := dismissals.get(finding.claim)):
            finding.dismissal = dismissal if dismissal.ts <= finding.event.ts else None
    return found


def _dismisses(response: Event, workers: set[str]) -> bool:
    by_the_lead = bool(response.session) and response.session not in workers
    return by_the_lead and response.verdict == "disputed" and response.note.startswith(DISMISSED)


def _end(old: Iterable[Finding], number: int, reported: Iterable[Finding]) -> None:
    successors = {finding.claim: finding.id for finding in reported}
    for finding in old:
        finding.ended_in, finding.successor = number, successors.get(finding.claim, "")


def _end_by_their_groups(found: list[Finding], histories: Histories) -> None:
    reports: dict[tuple[str, int], list[Finding]] = {}
    for finding in found:
        reports.setdefault((finding.event.reason or finding.event.task, finding.round), []).append(
            finding
        )
    for (group, number), old in reports.items():
        if later := next((r.number for r in rounds(histories(group)) if r.number > number), 0):
            _end(old, later, reports.get((group, later), ()))


def blocking(history: History, histories: Histories) -> list[Finding]:
    """The open blockers and majors."""
    return [finding for finding in findings(history, histories) if finding.blocks]


def by_owns(found: Iterable[Finding], owns: tuple[str, ...]) -> tuple[list[Finding], list[Finding]]:
    """Those that the unit's worker may fix, and those that need another owner."""
    inside: list[Finding] = []
    outside: list[Finding] = []
    for finding in found:
        (inside if covers(owns, finding.event.path) else outside).append(finding)
    return inside, outside
