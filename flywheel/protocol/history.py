"""Questions about one unit, answered from its events in the order in which they were written."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from flywheel.ledger import Event, Header, status_after

History = Sequence[Event]

_BY_THE_WORKER = ("dispatched", "started", "worker_plan", "report", "finished")


def last(history: History, *kinds: str) -> Event | None:
    return next((event for event in reversed(history) if event.kind in kinds), None)


def since(history: History, *kinds: str) -> History:
    """From the latest event of these kinds on, itself included; everything if there is none."""
    for index in reversed(range(len(history))):
        if history[index].kind in kinds:
            return history[index:]
    return history


def status(history: History) -> str:
    return next(filter(None, map(status_after, reversed(history))), "")


def plan(history: History) -> Event | None:
    """The `planned` or `amended` event whose brief is in force."""
    return next((event for event in reversed(history) if _sets_the_brief(event)), None)


def origin(history: History) -> Event | None:
    """The latest plan that was made from a to-do list. Its `path` is the list."""
    return next((e for e in reversed(history) if e.kind == "planned" and e.path), None)


def list_to_spare(history: History, owns: tuple[str, ...]) -> str:
    """The to-do list that the unit came from, unless it owns that by name.

    The list is its author's, who may be editing it, and agents that tick neighbouring lines
    conflict. So a unit's edits to it neither land nor count against it.
    """
    planned = origin(history)
    return planned.path if planned and planned.path not in owns else ""


def _sets_the_brief(event: Event) -> bool:
    return event.kind == "planned" or (event.kind == "amended" and not event.attempt)


def dispatches(history: History) -> list[Event]:
    """The attempts made under the latest plan."""
    return [event for event in since(history, "planned") if event.kind == "dispatched"]


def next_attempt(history: History, *, correction: bool) -> str:
    letter = "c" if correction else "r"
    used = (event.attempt for event in history if event.kind == "dispatched")
    numbers = [int(used[1:]) for used in used if used[:1] == letter and used[1:].isdecimal()]
    return f"{letter}{max(numbers, default=0) + 1}"


def base(history: History) -> str:
    """The commit that the unit's change is measured from."""
    current = since(history, "planned")
    event = last(current, "rebased") or next(iter(dispatches(current)), None)
    return event.base if event else ""


def baseline(history: History) -> dict[str, str]:
    """What was already dirty when the unit first came into its working tree."""
    attempts = [event for event in history if event.kind == "dispatched"]
    if attempts and attempts[-1].slot:
        attempts = dispatches(history)  # a new plan starts flywheel's own trees afresh
    first = next((event for event in attempts if event.workdir == attempts[-1].workdir), None)
    return (first and first.baseline) or {}


def agent_session(history: History) -> str:
    """The session that a resume continues."""
    events = reversed(since(history, "planned"))
    return next((e.session for e in events if e.kind in ("started", "finished") and e.session), "")


def worker_sessions(history: History) -> set[str]:
    return {event.session for event in history if event.kind in _BY_THE_WORKER} - {""}


def untriaged(history: History, answers: Sequence[str] = ("learning",)) -> list[str]:
    """The signals that no later event of these kinds names."""
    raised: set[str] = set()
    for event in history:
        if event.kind == "signal":
            raised.add(event.signal)
        elif event.kind in answers:
            raised.difference_update(event.signals)
    return sorted(raised)


def effective_header(history: History, read: Callable[[str], Header | None]) -> Header | None:
    """What the current attempt is measured against; None without a plan.

    `read` parses a brief file, for events that recorded no header.
    """
    current = since(history, "planned")
    if not (planned := plan(current)):
        return None
    header = planned.header or read(planned.brief) or Header(owns=planned.owns, needs=planned.needs)
    attempts = dispatches(current)
    fresh = next((event for event in reversed(attempts) if event.attempt[:1] != "c"), None)
    sent = fresh.header if fresh else None
    header, delta = sent or header, None
    for event in current[current.index(fresh) + 1 :] if fresh else current:
        if event.kind == "dispatched":
            delta = event.header or read(event.brief) or Header()
            # Our corrections record the effective header, so these gates are only inherited.
            if (delta.gates, delta.quiet_gates) == (header.gates, header.quiet_gates):
                delta = replace(delta, gates=())
        elif sent and event.header and _sets_the_brief(event):
            header = _amended(header, event.header, is_corrected=delta is not None)
    if delta:
        header = corrected(header, delta)
    if sent and planned.header:
        lifted = {entry for entry in sent.owns if entry[:1] == "!"} - set(planned.header.owns)
        header = replace(header, owns=tuple(e for e in header.owns if e not in lifted))
    return header


def _amended(header: Header, new: Header, *, is_corrected: bool) -> Header:
    """A fresh attempt keeps the gates that it was sent; a correction inherits the brief's."""
    header = replace(_widened(header, new), needs=new.needs)
    if is_corrected:
        header = replace(header, live_gates=new.live_gates, quiet_live_gates=new.quiet_live_gates)
        if new.gates:
            header = replace(header, gates=new.gates, quiet_gates=new.quiet_gates)
    return header


def corrected(header: Header, delta: Header) -> Header:
    """A correction's gates replace the brief's; everything else that it names is added."""
    header = _widened(header, delta)
    if delta.gates:
        header = replace(header, gates=delta.gates, quiet_gates=delta.quiet_gates)
    return replace(
        header,
        needs_env=_union(header.needs_env, delta.needs_env),
        preflight=_union(header.preflight, delta.preflight),
        sha256=delta.sha256 or header.sha256,
    )


def _widened(header: Header, other: Header) -> Header:
    owns = _union(header.owns, other.owns)
    return replace(
        header,
        owns=owns,
        owns_none=header.owns_none and not owns,
        exclusive=_union(header.exclusive, other.exclusive),
    )


def _union(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))
