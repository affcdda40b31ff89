"""What was spent, on which unit and by which model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from flywheel.ledger import Event, Tokens
from flywheel.views.text import columns, money

_NOBODY = "(none)"


class Spent(Struct):
    cost: float = 0
    tokens: Tokens = Tokens()
    runs: int = 0  # of workers and reviewers

    def add(self, event: Event) -> None:
        self.cost = round(self.cost + event.cost, 9)
        self.tokens += event.tokens or Tokens()
        self.runs += 1


class Spending(Struct):
    """An attempt counts once it has finished. Each table has the dearest first."""

    total: Spent
    review: Spent  # the reviewers' part of the total
    by_model: dict[str, Spent]
    by_task: dict[str, Spent]


def spend(events: Iterable[Event]) -> Spending:
    """A finish is charged to the model that its attempt, or else the task, was last sent to."""
    total, review = Spent(), Spent()
    by_model: dict[str, Spent] = defaultdict(Spent)
    by_task: dict[str, Spent] = defaultdict(Spent)
    models: dict[tuple[str, str], str] = {}
    for event in events:
        task, model = event.task, event.model
        if event.kind == "dispatched":
            models[task, event.attempt] = models[task, ""] = model
        elif event.kind == "finished":
            model = models.get((task, event.attempt)) or models.get((task, "")) or model
        if event.cost or event.tokens or event.kind == "finished":
            for row in (total, by_model[model or _NOBODY], by_task[task or _NOBODY]):
                row.add(event)
            if event.kind in ("reviewed", "group_reviewed"):
                review.add(event)
    return Spending(total, review, _dearest_first(by_model), _dearest_first(by_task))


def _dearest_first(rows: dict[str, Spent]) -> dict[str, Spent]:
    return dict(sorted(rows.items(), key=lambda row: (-row[1].cost, row[0])))


def spend_lines(spent: Spending) -> Iterator[str]:
    """The total comes last, where it stays in sight however many units there are."""
    for title, rows in (("TASK", spent.by_task), ("MODEL", spent.by_model)):
        if rows:
            heads = (title, "COST", "RUNS", "IN", "OUT", "CACHED")
            yield from columns([heads, *(_row(name, row) for name, row in rows.items())])
            yield ""
    yield (
        f"Total {money(spent.total.cost)} and {spent.total.tokens.spent:,} tokens"
        + (f", of which review {money(spent.review.cost)}" if spent.review.runs else "")
    )


def _row(name: str, row: Spent) -> tuple[object, ...]:
    tokens = row.tokens
    counts = (
        tokens.input,
        tokens.output + tokens.reasoning,
        tokens.cache_read + tokens.cache_write,
    )
    return (name, money(row.cost), row.runs, *(f"{count:,}" for count in counts))
