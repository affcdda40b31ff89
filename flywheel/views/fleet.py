"""One row for each ledger of the fleet. A ledger that cannot be read spoils only its own row."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from flywheel.errors import FlywheelError
from flywheel.factory.operate.fleet import Root, side_ledgers
from flywheel.ledger import SECOND, Reader, instant
from flywheel.paths import HOME
from flywheel.protocol.andon import Alert, andon, stale_health
from flywheel.protocol.pauses import suspension
from flywheel.views.text import columns, one_line, span

_HEADS = "NAME KIND EVENTS RUNNING PASSED FINISHED ANDON STATE HEALTH LAST".split()


class Row(Struct):
    name: str
    kind: str
    path: str
    state: str = "error"  # or running, suspended, idle
    events: int = 0
    running: int = 0
    passed: int = 0
    finished: int = 0
    andon: list[str] = []
    health: str = "none"  # or ok, STALE
    last: str = ""  # the time of its newest event
    error: str = ""


def fleet_rows(roots: Iterable[Root], now: int, *, idle_after: float | None) -> list[Row]:
    """A root's other ledgers fold into one row when they have been idle for `idle_after`."""
    rows = []
    for root in roots:
        folder = Path(root.path)
        rows.append(read_row(root.name, "root", folder, now))
        idle: list[Row] = []
        for tree, kind in side_ledgers(folder).items():
            row = read_row(f"{root.name}/{tree.name}", kind, tree, now)
            is_old = idle_after is not None and now - instant(row.last) > idle_after * SECOND
            (idle if is_old and row.state == "idle" else rows).append(row)
        if idle:
            name, last = f"{root.name}/+{len(idle)} idle", max((r.last for r in idle), key=instant)
            events = sum(row.events for row in idle)
            rows.append(Row(name, "folded", root.path, "idle", events, last=last))
    return rows


def read_row(name: str, kind: str, folder: Path, now: int) -> Row:
    row = Row(name, kind, str(folder))
    try:
        if not (folder / HOME).is_dir():
            raise FlywheelError(f"{folder} has no {HOME} folder")
        reader = Reader(folder / HOME)
        state, alerts = reader.state, andon(reader.state, now)
    except (FlywheelError, OSError) as error:
        row.error = str(error)
        return row
    counts = state.counts()
    row.events, row.andon = state.folded.events, list(map(_alert, alerts))
    row.running = sum(unit.in_flight for unit in state.open_units())
    row.passed, row.finished = counts.get("passed", 0), counts.get("finished", 0)
    row.state = "suspended" if suspension(state, now) else "running" if row.running else "idle"
    if next(state.newest("health"), None):
        row.health = "STALE" if stale_health(state, now) else "ok"
    row.last = next((event.ts for event in reader.last(1)), "")
    return row


def _alert(alert: Alert) -> str:
    return one_line(f"{alert.subject} {alert.state}")


def fleet_lines(rows: list[Row], now: int) -> Iterator[str]:
    def cells(row: Row) -> tuple[object, ...]:
        counts = (row.events, row.running, row.passed, row.finished, len(row.andon))
        last = f"{span((now - instant(row.last)) / SECOND)} ago" if row.last else "-"
        return (row.name, row.kind, *counts, row.state, row.health, last)

    yield from columns([_HEADS, *map(cells, rows)])
    yield from (one_line(f"{row.name}: {row.error}") for row in rows if row.error)
