"""Units that a wave gave up on. Only the note that ends the wave says so, and why."""

from itertools import islice

from flywheel.ledger import State, instant

_NOTES_READ = 100  # to find how the latest waves ended


def given_up(state: State) -> dict[str, str]:
    """The reason, for each that nothing has happened to since. To wait for a need is no reason."""
    notes = reversed(list(islice(state.newest("note"), _NOTES_READ)))
    latest = {
        task: (note.ts, why)
        for note in notes
        if note.wave
        for task, why in note.wave.failed.items()
    }
    return {
        task: why.removeprefix("held: ")
        for task, (ts, why) in latest.items()
        if _still_waits(state, task, ts)
    }


def _still_waits(state: State, task: str, since: str) -> bool:
    unit = state.unit(task)
    if not unit or unit.status in ("withdrawn", "rejected") or unit.delivered or unit.in_flight:
        return False
    is_untouched = instant(since) >= instant(unit.updated_at)
    return is_untouched and all(need and need.delivered for need in map(state.unit, unit.needs))
