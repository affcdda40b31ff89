"""The protocol's rules. Each judges one event by its unit's history, live and in `verify` alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from flywheel.config import Review
from flywheel.errors import Refusal
from flywheel.ledger import IN_FLIGHT, Event, Header, instant, parse_ts
from flywheel.protocol import history as past
from flywheel.protocol import panel
from flywheel.protocol.amendments import check_amendment
from flywheel.protocol.findings import blocking
from flywheel.protocol.history import History
from flywheel.protocol.passes import Trees, grounds
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import passed


class Facts(Trees, Protocol):
    """What a rule may ask of the world outside the unit's own events."""

    def header(self, path: str) -> Header | None: ...

    def prompt_hash(self, path: str) -> str | None: ...

    def history(self, task: str) -> History: ...

    def review(self) -> Review: ...


@dataclass(frozen=True)
class Case:
    event: Event
    before: History
    after: History  # empty when the event is about to be written
    facts: Facts


class Breach(NamedTuple):
    problem: str
    fix: str
    inconclusive: bool = False


class Rule(NamedTuple):
    name: str
    kinds: tuple[str, ...]
    check: Callable[[Case], Breach | None]
    holds: str  # what `verify` says when no event breaks it
    remark: Callable[[Case], str] | None = None  # what it adds about an event that needed leeway
    refuses_as: str = ""  # its name in a refusal, if it has another


def dispatch_matches_its_brief(case: Case) -> Breach | None:
    event, facts = case.event, case.facts
    kept = event.snapshot or event.brief
    if event.attempt.startswith("c"):
        if not event.sha256 or acknowledgement(case) or facts.prompt_hash(kept) == event.sha256:
            return None
        return Breach(
            f"the delta of {event.attempt} ({kept}) is missing or was edited",
            f"restore it, or: flywheel log --task {event.task} --kind amended"
            f" --attempt {event.attempt} --note WHY",
        )
    if not (plan := past.plan(case.before)):
        return Breach(f"{event.attempt} was dispatched with no plan", "plan the unit first")
    if not event.sha256:
        return None  # logged by hand, with no claim about what was sent
    if event.snapshot and facts.prompt_hash(kept) not in (None, event.sha256):
        return Breach(f"the kept prompt of {event.attempt} was edited", f"restore {kept}")
    if plan.header and event.header:
        matches = plan.header.sha256 == event.header.sha256
    else:
        as_planned = plan.header and plan.header.sha256 == event.sha256
        matches = bool(as_planned) or facts.prompt_hash(plan.brief) == event.sha256
    if matches or any(e.kind == "amended" and not e.attempt for e in case.after):
        return None
    return Breach(
        f"{event.attempt} was not sent the brief that was planned ({plan.brief})",
        f"flywheel log --task {event.task} --kind amended --brief {plan.brief} --note WHY",
    )


def acknowledgement(case: Case) -> str:
    attempt = case.event.attempt
    notes = (e.note for e in case.after if e.kind == "amended" and e.attempt == attempt != "")
    return next((f"acknowledged: delta for {attempt} not retained ({note})" for note in notes), "")


def pass_has_readings(case: Case) -> Breach | None:
    event = case.event
    if event.source == "external" and not (event.evidence and event.commit and event.session):
        return Breach(
            "an external reading lacks its evidence, commit or session",
            "let `flywheel attest` write it",
        )
    if not _is_a_pass(event):
        return None
    if not (header := past.effective_header(case.before, case.facts.header)):
        return Breach("the unit has no planned brief", "plan it with `flywheel plan BRIEF`")
    readings, out_of_sight = grounds(event, case.before, header, case.facts)
    if not (problems := readings.shortfalls):
        return None
    if not event.tree:
        return Breach(
            "the pass names no tree",
            f"flywheel inspect {event.task} --verdict pass --session YOU",
            inconclusive=out_of_sight,
        )
    if out_of_sight:
        problems.append("a tree to compare is in no repository here (see `verify --workdir`)")
    return Breach(
        f"tree {event.tree[:7]} has not passed: {'; '.join(problems)}",
        f"flywheel validate {event.task}" + (" --live" if header.live_gates else ""),
        inconclusive=out_of_sight,
    )


def attestation(case: Case) -> str:
    if not (_is_a_pass(case.event) and any(event.source == "external" for event in case.before)):
        return ""
    header = past.effective_header(case.before, case.facts.header) or Header()
    readings = grounds(case.event, case.before, header, case.facts).readings
    evidence = {e.evidence for e in readings.gates.values() if e and e.source == "external"}
    return f"attested: {', '.join(sorted(evidence))}" if evidence else ""


def _is_a_pass(event: Event) -> bool:
    return event.kind == "inspected" and event.verdict == "pass"


def no_open_blocker(case: Case) -> Breach | None:
    event, task = case.event, case.event.task
    if not _is_a_pass(event):
        return None

    def until_then(group: str) -> History:
        then = parse_ts(event.ts)
        return [e for e in case.facts.history(group) if not then or instant(e.ts) <= then]

    if not (ids := [finding.id for finding in blocking(case.before, until_then)]):
        return None
    return Breach(
        f"open blocking review findings: {some(ids)}",
        f"flywheel review {task} --agent --fix --session YOU, or:"
        f" flywheel review {task} --dismiss {ids[0]} --session YOU --note WHY",
    )


def panel_is_complete(case: Case) -> Breach | None:
    event, dimensions = case.event, case.event.panel
    if not _is_a_pass(event):
        return None
    if not dimensions and any(map(panel.is_by_a_member, case.before)):  # another tool's pass
        dimensions = panel.panel_for(case.before, event.tree, case.facts.review())
    if not (lacking := panel.lacking(panel.verdict_matrix(case.before, event.tree, dimensions))):
        return None
    return Breach(
        f"the review panel is not complete on tree {event.tree[:7]}: {panel.describe(lacking)}",
        f"flywheel review {event.task} --agent --panel --session YOU"
        " (add --fix to correct and review again)",
    )


def no_self_inspection(case: Case) -> Breach | None:
    session = case.event.session
    if session and session in past.worker_sessions(case.before):
        return Breach(
            f"session {session} worked on {case.event.task}, and cannot judge it",
            "use the lead's own --session",
        )
    return None


def landing_has_a_pass(case: Case) -> Breach | None:
    event, task = case.event, case.event.task
    if event.kind == "land_corrected":
        if past.last(case.before, "landed") and event.note and event.session:
            return None
        return Breach(f"{task} has no landing to correct", f"flywheel land {task} --commit SHA")
    permitted = any(
        _is_a_pass(e) or (e.kind == "excepted" and e.commit == event.commit) for e in case.before
    )
    if not permitted:
        return Breach(f"{task} has no inspected pass", inspect_first(task))
    if event.batch:
        readings = [e for e in case.facts.history(event.batch) if e.kind == "validated"]
        if not readings or not all(passed(e) and e.commit == event.head for e in readings):
            return Breach(
                f"{task} landed in {event.head[:7]}, of which {event.batch} has no green readings",
                "restore the ledger from a backup",
            )
    return None


def persona_fits_the_kind(case: Case) -> Breach | None:
    event = case.event
    allowed = ("inspector", "lead") if event.kind == "inspected" else ("supervisor",)
    if event.persona in allowed:
        return None
    return Breach(
        f"its {event.kind} event has persona {event.persona!r}, not {' or '.join(allowed)}",
        f"let `flywheel {'inspect' if event.kind == 'inspected' else 'validate'}` write it",
    )


def no_live_withdrawal(case: Case) -> Breach | None:
    if (status := past.status(case.before)) not in IN_FLIGHT:
        return None
    attempt = past.last(case.before, "dispatched")
    return Breach(
        f"withdrawn while attempt {attempt.attempt if attempt else '?'} was {status}",
        "stop the run, or wait for it to finish, before withdrawing",
    )


_JUDGEMENTS = ("inspected", "excepted", "land_corrected", "validated", "owns_checked", "reviewed")

# In the order in which they refuse: a worker's inspection is T4, whatever its readings.
RULES = [
    Rule(
        "T1",
        ("dispatched",),
        dispatch_matches_its_brief,
        "each dispatch matches its brief",
        acknowledgement,
    ),
    Rule("T4", _JUDGEMENTS, no_self_inspection, "no worker judged its own work"),
    Rule(
        "R1",
        ("inspected",),
        no_open_blocker,
        "no pass went over an open blocking finding",
        refuses_as="review",
    ),
    Rule(
        "T3",
        ("inspected", "validated", "owns_checked"),
        pass_has_readings,
        "each pass rests on current readings",
        attestation,
    ),
    Rule(
        "P1",
        ("inspected",),
        panel_is_complete,
        "each pass had the panel that applied",
        refuses_as="panel",
    ),
    Rule("T5", ("landed", "land_corrected"), landing_has_a_pass, "nothing landed without a pass"),
    Rule(
        "T8",
        ("validated", "owns_checked", "inspected"),
        persona_fits_the_kind,
        "each persona wrote its own kinds",
    ),
    Rule("W1", ("withdrawn",), no_live_withdrawal, "no live attempt was withdrawn"),
]


def enforce(history: History, event: Event, facts: Facts) -> None:
    """Raise `Refusal` if `event` may not follow `history`."""
    if event.kind == "amended":  # not in `verify`: an amendment that changed nothing did no harm
        check_amendment(history, event, facts.header)
    case = Case(event, history, (), facts)
    for rule in RULES:
        if event.kind in rule.kinds and (breach := rule.check(case)):
            raise Refusal(rule.refuses_as or rule.name, breach.problem, fix=breach.fix)


def breaches(history: History, rule: Rule, facts: Facts) -> Iterator[Breach]:
    return filter(None, map(rule.check, _cases(history, rule, facts)))


def remarks(history: History, rule: Rule, facts: Facts) -> list[str]:
    said = map(rule.remark, _cases(history, rule, facts)) if rule.remark else ()
    return list(dict.fromkeys(filter(None, said)))


def _cases(history: History, rule: Rule, facts: Facts) -> Iterator[Case]:
    for index, event in enumerate(history):
        if event.kind in rule.kinds:
            yield Case(event, history[:index], history[index + 1 :], facts)


def inspect_first(task: str) -> str:
    return f"flywheel validate {task} && flywheel inspect {task} --verdict pass --session YOU"
