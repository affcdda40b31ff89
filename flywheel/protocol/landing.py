"""The rules that only hold at the moment of landing; `verify` does not go over them again."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from flywheel.config import Config
from flywheel.errors import Refusal
from flywheel.ledger import Event, State, Unit
from flywheel.protocol import history as past
from flywheel.protocol.audits import CONFORMS, latest_audit, worker_line
from flywheel.protocol.groups import holding_back
from flywheel.protocol.phrases import some
from flywheel.protocol.rules import inspect_first


@dataclass(frozen=True)
class Landing:
    unit: Unit
    state: State
    config: Config
    allowed_signals: Collection[str] = ()
    landing_with: Collection[str] = ()  # the units ahead of it in its batch
    excepted: bool = False  # the lead vouches for it, in place of a pass


def is_passed(landing: Landing) -> None:
    unit = landing.unit
    if landing.excepted and not unit.in_flight:
        return
    verdict = past.last(landing.state.history(unit.id), "inspected")
    if unit.status == "passed" and not (verdict and verdict.verdict == "pass"):
        raise Refusal("T5", f"{unit.id} is reviewed but not inspected", fix=inspect_first(unit.id))
    if unit.status != "passed":
        raise Refusal(
            "T5",
            f"{unit.id} is {unit.status or 'not planned'}, not passed",
            fix=inspect_first(unit.id),
        )


def needs_have_landed(landing: Landing) -> None:
    task = landing.unit.id
    for need in () if landing.excepted else landing.unit.needs:
        unit = landing.state.unit(need)
        if need not in landing.landing_with and not (unit and unit.delivered):
            raise Refusal(
                "land",
                f"{task} needs {need}, which has not landed",
                fix=f"flywheel run {need} {task} --land",
            )


def signals_are_triaged(landing: Landing) -> None:
    task = landing.unit.id
    raised = past.untriaged(landing.state.history(task))
    if signals := [name for name in raised if name not in landing.allowed_signals]:
        raise Refusal(
            "T9",
            f"{task} has untriaged signals: {', '.join(signals)}",
            fix="look at its work, then run the same command with --allow-untriaged REASON",
        )


def line_is_cleared(landing: Landing) -> None:
    if not landing.config.audit.first_article:
        return
    if not (line := worker_line(landing.state.history(landing.unit.id))):
        return
    audit = latest_audit(landing.state, line)
    if not audit or audit.verdict != CONFORMS:
        why = f"failed its latest audit ({audit.task})" if audit else "has had no audit"
        raise Refusal(
            "T7",
            f"{landing.unit.id} was built by {line}, which {why}",
            fix="flywheel audit --first-article --session AUDITOR",
        )


def no_integration_finding(landing: Landing) -> None:
    if found := holding_back(landing.state, landing.unit.id):
        first = found[0]
        raise Refusal(
            "group",
            f"open blocking integration findings: {some([finding.id for finding in found])}",
            fix="correct them and review the group again, or: flywheel review"
            f" {first.event.task} --dismiss {first.id} --session YOU --note WHY",
        )


LANDING_RULES: list[Callable[[Landing], None]] = [
    is_passed,
    needs_have_landed,
    no_integration_finding,
    signals_are_triaged,
    line_is_cleared,
]


def check_landing(landing: Landing) -> None:
    for rule in LANDING_RULES:
        rule(landing)


def require_pass_of(history: past.History, tree: str) -> Event:
    """The verdict on a passed unit, which must be of the `tree` that it holds now."""
    verdict, task = past.last(history, "inspected", "rebased"), history[0].task
    if not verdict or verdict.tree != tree:
        raise Refusal("T3", f"the tree of {task} changed after its pass", fix=inspect_first(task))
    return verdict


def landing_events(history: past.History, landed: Event, allowed_because: str) -> list[Event]:
    """`landed`, after the record of any untriaged signals that it goes over."""
    if not (signals := past.untriaged(history)):
        return [landed]
    allowance = Event(
        task=landed.task,
        kind="allow_untriaged",
        commit=landed.commit,
        note=allowed_because,
        signals=tuple(signals),
    )
    return [allowance, landed]
