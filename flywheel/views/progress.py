"""A wave's live display on a terminal."""

import anyio
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from flywheel.factory.context import Factory
from flywheel.factory.wave.options import Tally
from flywheel.views.text import money, one_line

_FRAME = 0.125
_STYLES = {"agent": "cyan", "gates": "yellow", "landing": "green"}


async def show_progress(factory: Factory, tally: Tally, console: Console) -> None:
    """Redraw until cancelled, and then leave nothing behind."""
    spent_before = factory.state.cost
    with Live(console=console, auto_refresh=False, transient=True) as live:
        while True:
            live.update(_frame(factory, tally, spent_before, console.height - 4), refresh=True)
            await anyio.sleep(_FRAME)


def _frame(factory: Factory, tally: Tally, spent_before: float, most_rows: int) -> Group:
    rows = Table(box=None, pad_edge=False, expand=True, header_style="dim")
    for column in ("unit", "stage", "step", "cost"):
        rows.add_column(column, no_wrap=True, max_width=32)
    rows.add_column("last action", no_wrap=True, ratio=1)
    for task, activity in list(factory.activity.items())[: max(most_rows, 1)]:
        unit = factory.state.unit(task)
        rows.add_row(
            Text(f"{task} {activity.attempt}"),
            Text(activity.stage, _STYLES.get(activity.stage, "dim")),
            str(activity.steps or ""),
            money(activity.cost + (unit.cost if unit else 0)),
            Text(one_line(activity.action)),
        )

    stopped = sum(bool(end.code) for end in tally.ends.values())
    spent = factory.state.cost - spent_before + sum(a.cost for a in factory.activity.values())
    counts = f"{len(tally.ends) - stopped}/{len(tally.tasks)} done"
    overall = Table.grid(padding=(0, 2))
    overall.add_row(
        ProgressBar(total=len(tally.tasks) or 1, completed=len(tally.ends), width=30),
        counts + (f", {stopped} stopped" if stopped else ""),
        money(spent),
    )
    return Group(rows, overall)
