"""The floor as lines of text, for printing and for the live view alike.

Choosing the items is cheap, and only those in sight are drawn. No text is ever read as markup.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from rich.text import Text

from flywheel.ledger import SECOND, instant
from flywheel.protocol.groups import Group
from flywheel.protocol.panel import cells
from flywheel.protocol.phrases import some
from flywheel.views.board import STAGES, Board, Call, Paused, Row
from flywheel.views.text import clock_time, money, one_line, span

HUES = {
    "andon": "red",
    "stopped": "red",
    "running": "blue",
    "gates": "magenta",
    "review": "magenta",
    "ready": "yellow",
    "landed": "green",
}
ORDERS: dict[str, Callable[[Row], Any]] = {
    "newest": lambda row: -instant(row.updated_at),
    "name": lambda row: row.task,
    "cost": lambda row: -row.cost,
    "model": lambda row: row.model,
}
NO_UNITS = "No units yet: flywheel plan BRIEF..."
_LANDED_IN_PRINT = 10
_NARROW, _WIDE = 56, 90  # columns, below which some facts are left out


class Heading(NamedTuple):
    name: str
    size: int


Item = Heading | Call | Group | Row | str


def subject(item: Item) -> str:
    """The task that a line is about, if any."""
    if isinstance(item, Call):
        return item.subject
    return item.task if isinstance(item, Row | Group) else ""


def sections(
    board: Board, title: Callable[[str], str], *, words: str = "", order: str = "newest"
) -> dict[str, list[Item]]:
    """The andon, the groups, then each stage. A stopped unit is shown by its andon entries."""
    wanted = words.casefold().split()

    def matches(task: str, *texts: str) -> bool:
        text = " ".join((task, *texts)).casefold()
        return all(word in text or word in title(task).casefold() for word in wanted)

    found: dict[str, list[Item]] = {
        "andon": [c for c in board.andon if matches(c.subject, "andon", c.state, c.detail)],
        "groups": [g for g in board.groups if matches(g.task, g.verdict, *g.members)],
        **{stage: [] for stage in STAGES},
    }
    called = {call.subject for call in board.andon}
    for row in sorted(board.units, key=ORDERS[order]):
        if row.stage != "stopped" or row.task not in called:
            if not wanted or matches(row.task, row.stage, row.model):
                found[row.stage].append(row)
    return {name: items for name, items in found.items() if items}


def listed(found: dict[str, list[Item]], *, most_landed: int | None = None) -> Iterator[Item]:
    for index, (name, items) in enumerate(found.items()):
        shown = items[:most_landed] if name == "landed" else items
        yield from [""] * bool(index)
        yield Heading(name, len(items))
        yield from shown
        if len(shown) < len(items):
            yield f"and {len(items) - len(shown):,} more"


class Painter:
    """Draws one board at one width. `doing` says what a unit is for, or is doing just now."""

    def __init__(self, board: Board, width: int, doing: Callable[[Row], Text]) -> None:
        self._board, self._width, self._doing = board, width, doing
        self._rows = {row.task: row for row in board.units}
        names = [*self._rows, *(call.subject for call in board.andon)]
        self._name = _widest([*names, *(g.id for g in board.groups)], max(width // 4, 12))
        self._state = _widest((call.name for call in board.andon), 20)
        self._model = _widest({row.model for row in board.units}, 22) if width >= _WIDE else 0
        self._panel = max((len(row.panel) for row in board.units), default=0)

    def header(self, name: str) -> list[Text]:
        """What landed, what needs a person and what it cost; then pauses and the staff."""
        board = self._board
        landed, calls = board.counts.get("landed", 0), len(board.andon)
        answers = [
            Text(one_line(name), "bold"),
            Text.assemble((f"{landed:,}", "bold green"), f" of {len(board.units):,} landed"),
            Text(f"{calls:,} on the andon", "bold red") if calls else Text("andon clear", "dim"),
            Text.assemble((money(board.cost), "bold"), " spent"),
        ]
        costs = board.cost_by_model.items()
        by_model = " · ".join(f"{one_line(model)} {money(cost)}" for model, cost in costs)
        staff = " · ".join(f"{who.role} {who.session} {who.model}" for who in board.staff)
        lines = [
            *_flowed([*answers, *filter(None, [Text(by_model, "dim")])], self._width),
            *([self._shares()] if board.units else []),
            *(Text(_paused(pause, instant(board.now)), "yellow") for pause in board.paused),
            *([Text(one_line(staff), "dim")] if staff else []),
        ]
        return [self._cut(line) for line in lines]

    def line(self, item: Item, now: int) -> Text:
        match item:
            case Heading(name, size):
                hue = HUES.get(name, "")
                return Text.assemble((name.upper(), f"bold {hue}"), (f" {size:,}", "dim"))
            case str():
                return self._cut(Text(f"  {item}".rstrip(), "dim"))
            case Call():
                parts = [self._named(item.subject, "stopped"), _cell(item.name, self._state, "red")]
                if (row := self._rows.get(item.subject)) and row.panel:
                    parts.append(_panel(row, 0))
                if self._width >= _NARROW:
                    parts.append(Text(one_line(item.detail)))
            case Group():
                stage = "stopped" if item.open else "landed" if item.verdict == "pass" else ""
                facts = f"{item.verdict} · open {item.open} · {some(item.members)}"
                parts = [self._named(item.id, stage), Text(one_line(facts))]
            case Row():
                parts = [*self._columns(item, now), self._doing(item)]
        return self._cut(Text("  ").join(parts))

    def _columns(self, row: Row, now: int) -> Iterator[Text]:
        yield self._named(row.task, row.stage)
        if self._width >= _NARROW:
            age = (now - instant(row.updated_at)) // SECOND
            yield _cell(row.attempt, 3, "dim")
            yield Text(f"{span(age) if age >= 10 else f'{max(age, 0)}s':>6}", "dim")
        if self._model:
            yield _cell(row.model, self._model, "dim")
        yield Text(f"{money(row.cost) if row.cost else '':>7}")
        if self._panel and (row.panel or self._width >= _WIDE):
            yield _panel(row, self._panel)

    def _named(self, name: str, stage: str) -> Text:
        mark = {"landed": "✓", "planned": "○", "dropped": "-"}.get(stage, "●")
        return Text.assemble((f"{mark} ", HUES.get(stage, "dim")), _cell(name, self._name))

    def _shares(self) -> Text:
        """A bar of all units. Any stage that has one gets at least a cell."""
        counts = self._board.counts
        spare = min(self._width, 120) - len(counts)
        bar, before, total = Text(), 0, sum(counts.values())
        for stage in sorted(counts, key=lambda stage: stage != "landed"):
            after = before + counts[stage]
            size = 1 + spare * after // total - spare * before // total
            bar.append(("━" if stage == "landed" else "─") * size, HUES.get(stage, "dim"))
            before = after
        return bar

    def _cut(self, line: Text) -> Text:
        line.rstrip()
        line.truncate(self._width, overflow="ellipsis")
        return line


def purpose(row: Row, title: str) -> Text:
    waits = f"  needs {one_line(some(row.waits_for, 3))}" if row.waits_for else ""
    return Text.assemble(one_line(title), (waits, "dim"))


def printed(board: Board, name: str, title: Callable[[str], str], width: int) -> Iterator[Text]:
    """The whole floor, with the next command under each andon entry."""
    painter = Painter(board, width, lambda row: purpose(row, title(row.task)))
    yield from (*painter.header(name), Text())
    items = list(listed(sections(board, title), most_landed=_LANDED_IN_PRINT))
    for item in items or [NO_UNITS]:
        yield painter.line(item, instant(board.now))
        if isinstance(item, Call):
            yield Text(f"    next: {one_line(item.advice)}", "dim")


def _paused(pause: Paused, now: int) -> str:
    when, left = clock_time(pause.until, now), span((instant(pause.until) - now) / SECOND)
    used = f", {pause.used:.0%} used" if pause.used else ""
    return f"{one_line(pause.model)} paused until {when} ({left}{used})"


def _panel(row: Row, width: int) -> Text:
    text = _cell(cells(row.panel), width or len(row.panel))
    text.highlight_words(["✓"], "green")
    text.highlight_words(["✗"], "red")
    return text


def _cell(text: str, width: int, style: str = "") -> Text:
    cell = Text(one_line(text), style)
    cell.truncate(width, overflow="ellipsis", pad=True)
    return cell


def _widest(texts: Iterable[str], most: int) -> int:
    return min(max(map(len, texts), default=0), most)


def _flowed(parts: list[Text], width: int) -> list[Text]:
    lines = parts[:1]
    for part in parts[1:]:
        if lines[-1].cell_len + 3 + part.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], "   ", part)
        else:
            lines.append(part)
    return lines
