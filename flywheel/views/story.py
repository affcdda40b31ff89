"""One unit's story, as data: what `explain`, the floor and the report tell of it.

It is read from the unit's own events, so it costs the same in a ledger of any length. Its text is
as agents wrote it; whoever shows it must escape it. Paths are relative to the root.
"""

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.ledger import Event, State, Tokens, Unit, is_sent_back
from flywheel.protocol import history as past
from flywheel.protocol import readings
from flywheel.protocol.findings import findings
from flywheel.protocol.history import History
from flywheel.protocol.phrases import some
from flywheel.views.events import describe
from flywheel.views.review import findings_document


class Reading(Struct, kw_only=True):
    ts: str  # when it ended
    gate: str
    command: str
    passed: bool
    outcome: str
    duration_ms: int
    tree: str
    log: str


class Attempt(Struct, kw_only=True):
    name: str
    cause: str  # why a wave sent the unit back
    adapter: str
    model: str
    host: str
    prompt: str
    run_file: str
    dispatched_at: str
    ended_at: str = ""
    session: str = ""
    reason: str = ""  # how it ended
    rc: int | None = None
    note: str = ""
    reset_at: str = ""
    steps: int = 0
    cost: float = 0
    tokens: Tokens = Tokens()
    wrote: tuple[str, ...] = ()
    plan: str = ""  # the file that holds the agent's check-in
    report: str = ""  # and its last words
    signals: list[str] = []
    readings: list[Reading] = []
    outside: tuple[str, ...] = ()  # its owns, at the latest check
    sent_back: str = ""  # why the merge queue turned its work down
    batch: str = ""  # the task that holds the readings for which it did


class Moment(Struct):
    ts: str
    kind: str
    attempt: str
    text: str


class Story(Struct, kw_only=True):
    task: str
    status: str
    brief: str
    owns: tuple[str, ...]
    needs: tuple[str, ...]
    cost: float  # reviews included
    commit: str  # that it landed as
    superseded: list[str]  # commits that it was wrongly said to have landed as
    batch: str  # the task that holds the merge queue's readings
    untriaged: list[str]
    held: str = ""  # why the latest wave gave it up; only `explain` looks that up
    attempts: list[Attempt]
    findings: list[dict[str, object]]
    moments: list[Moment]  # one for each event


def require_task(state: State, task: str) -> History:
    is_a_topic = task.startswith(("@", "="))  # under which the state files a kind or a model
    if is_a_topic or not (history := state.history(task)):
        alike = [unit.id for unit in state.units() if task.lower() in unit.id.lower()]
        fix = f"did you mean {some(alike)}?" if alike else "see `flywheel status`"
        raise FlywheelError(f"the ledger has no task {task!r}", fix=fix)
    return history


def story(state: State, task: str) -> Story:
    """Raises `FlywheelError` if no event names `task`."""
    history, unit = require_task(state, task), state.unit(task) or Unit(task)
    commits = [event.commit for event in history if event.kind in ("landed", "land_corrected")]
    landed = past.last(history, "landed")
    red_on_base = {e.command: e.rc for e in history if e.kind == "gate_probed"}
    return Story(
        task=task,
        status=unit.status,
        brief=unit.brief,
        owns=unit.owns,
        needs=unit.needs,
        cost=round(sum(event.cost for event in history), 6),
        commit=commits[-1] if commits else "",
        superseded=commits[:-1],
        batch=landed.batch if landed else "",
        untriaged=past.untriaged(history),
        attempts=attempts(history),
        findings=findings_document(findings(history, state.history)),
        moments=[_moment(event, red_on_base.get(event.command)) for event in history],
    )


def attempts(history: History) -> list[Attempt]:
    """An event belongs to the attempt that it names, or else to the latest."""
    found: list[Attempt] = []
    by_name: dict[str, Attempt] = {}
    for event in history:
        if event.kind == "dispatched":
            found.append(_begun(event))
            by_name[event.attempt] = found[-1]
        elif found:
            _add(by_name.get(event.attempt, found[-1]), event)
    return found


def queue_readings(state: State, batch: str) -> list[Reading]:
    """The merge queue's, of the `batch` that a story or an attempt names."""
    events = state.history(batch) if batch else ()
    return [_reading(event) for event in events if event.kind == "validated"]


def _begun(event: Event) -> Attempt:
    return Attempt(
        name=event.attempt,
        cause=event.cause,
        adapter=event.adapter,
        model=event.model,
        host=event.host,
        prompt=event.snapshot or event.brief,
        run_file=event.path,
        dispatched_at=event.ts,
    )


def _add(attempt: Attempt, event: Event) -> None:
    match event.kind:
        case "started":
            attempt.session = event.session
        case "worker_plan":
            attempt.plan = event.path
        case "report":
            attempt.report = event.path
        case "signal":
            attempt.signals.append(event.signal)
        case "owns_checked":
            attempt.outside = readings.outside(event)
        case "validated":
            attempt.readings.append(_reading(event))
        case "rebased" if is_sent_back(event):
            attempt.sent_back, attempt.batch = event.note, event.batch
        case "lost":
            attempt.ended_at, attempt.reason, attempt.note = event.ts, "lost", event.reason
        case "finished":
            attempt.ended_at, attempt.reason, attempt.note = event.ts, event.reason, event.note
            attempt.rc, attempt.reset_at, attempt.wrote = event.rc, event.reset_at, event.wrote
            attempt.steps, attempt.cost = event.steps, event.cost
            attempt.tokens = event.tokens or Tokens()


def _reading(event: Event) -> Reading:
    return Reading(
        ts=event.ts,
        gate=event.gate,
        command=event.command,
        passed=readings.passed(event),
        outcome=readings.describe(event),
        duration_ms=event.duration_ms,
        tree=event.tree,
        log=event.path,
    )


def _moment(event: Event, rc_on_base: int | None) -> Moment:
    text = describe(event)
    if event.kind == "validated" and event.rc and rc_on_base:
        text += f" (also failed on the base tree before dispatch, exit {rc_on_base})"
    return Moment(event.ts, event.kind, event.attempt, text)
