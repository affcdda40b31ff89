"""What an amendment cannot do: it is refused where it would be recorded and change nothing."""

from collections.abc import Callable

from flywheel.errors import Refusal
from flywheel.ledger import Event, Header
from flywheel.protocol import history as past
from flywheel.protocol import owns
from flywheel.protocol.globs import ANY_NAME
from flywheel.protocol.history import History
from flywheel.protocol.phrases import some

_RULE = "amendment"


def check_amendment(history: History, event: Event, read: Callable[[str], Header | None]) -> None:
    """Raise `Refusal` if the `amended` event may not follow `history`."""
    if event.attempt:
        _check_acknowledgement(history, event)
        return
    task, wanted, plan = event.task, event.header, past.plan(history)
    if not plan:
        raise Refusal(_RULE, f"{task} has no plan to amend", fix="flywheel plan BRIEF")
    if not (wanted and event.brief):
        raise Refusal(_RULE, "an amendment needs its brief", fix=f"add --brief {plan.brief}")
    sent = [attempt for attempt in past.dispatches(history) if attempt.header]
    if not (sent and plan.header):
        return
    planned, result = plan.header, past.effective_header([*history, event], read)
    assert result
    afresh = f"start afresh: flywheel log --kind planned --task {task} --brief {event.brief}"
    for key in ("gates", "quiet_gates", "live_gates", "quiet_live_gates"):
        if getattr(wanted, key) not in (getattr(planned, key), getattr(result, key)):
            raise Refusal(
                _RULE,
                f"{task} {sent[-1].attempt} was dispatched with other {key.replace('_', ' ')},"
                " and is measured by those",
                fix=f"send a correction: flywheel run {task} --delta FILE; or {afresh}",
            )
    dropped = [name for name in planned.exclusive if name not in wanted.exclusive]
    if lost := [*_no_longer_owned(planned.owns, wanted.owns), *dropped]:
        raise Refusal(
            _RULE,
            f"{task} was dispatched with {some(lost)}; owns and exclusive cannot be narrowed now",
            fix=f"put that back in the brief; or {afresh}",
        )


def _check_acknowledgement(history: History, event: Event) -> None:
    if event.brief or event.header:
        raise Refusal(_RULE, "acknowledging a lost delta amends no brief", fix="drop --brief")
    if not any(e.kind == "dispatched" and e.attempt == event.attempt for e in history):
        problem = f"{event.task} has no dispatched attempt {event.attempt}"
        raise Refusal(_RULE, problem, fix=f"see which one `flywheel verify {event.task}` names")


def _no_longer_owned(old: tuple[str, ...], new: tuple[str, ...]) -> list[str]:
    """Judged by coverage: `src/` may become `**`, but not `src/main.py`."""
    negations = (entry[1:] for entry in new if entry.startswith("!"))
    lost = []
    for entry in (*(entry for entry in old if not entry.startswith("!")), *negations):
        path = (entry + "**" if entry.endswith("/") else entry).replace("**", "*/*")
        path = path.replace("*", ANY_NAME)
        if owns.covers(old, path) and not owns.covers(new, path) and f"{entry}/" not in new:
            lost.append(entry)
    return lost
