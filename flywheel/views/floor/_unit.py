"""The screen of one unit or group."""

from typing import ClassVar

import anyio
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Static, TabbedContent, TabPane
from textual.worker import Worker

from flywheel.errors import FlywheelError
from flywheel.factory.context import open_factory
from flywheel.protocol import history as past
from flywheel.protocol.panel import describe
from flywheel.views.diff import unit_diff
from flywheel.views.evidence import Evidence
from flywheel.views.floor import _pages
from flywheel.views.floor._tail import Tail
from flywheel.views.floor.lines import HUES
from flywheel.views.floor.source import Source
from flywheel.views.story import Story, story
from flywheel.views.text import money, one_line, printable

PAGES = ("plan", "output", "gates", "diff", "findings", "events")
_PASSAGES = 300
_PAGE_FOR = {  # where the reason for an andon entry is
    **dict.fromkeys(("gates-failed", "outside-owns"), "gates"),
    **dict.fromkeys(("review-open", "needs-owner", "group-open"), "findings"),
    **dict.fromkeys(("held", "refused", "conflict", "stacked", "needs-correction"), "events"),
}


class _Page(VerticalScroll):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
        Binding("g", "scroll_home", show=False),
        Binding("G", "scroll_end", show=False),
        Binding("space", "page_down", show=False),
    ]

    def __init__(self) -> None:
        self._body = Static()
        super().__init__(self._body)

    def fill(self, text: Text, *, follow: bool = False) -> None:
        """With `follow`, a reader who is at the end stays at the end."""
        is_at_the_end = self.is_vertical_scroll_end
        text.expand_tabs(4)
        self._body.update(text)
        if follow and is_at_the_end:
            self.scroll_end(animate=False)


class UnitScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "back"),
        Binding("right,tab,l", "turn(1)", "next page", priority=True),
        Binding("left,shift+tab,h", "turn(-1)", show=False, priority=True),
        Binding("r", "reload", "reload"),
        *(Binding(str(n), f"page('{page}')", show=False) for n, page in enumerate(PAGES, 1)),
    ]

    def __init__(self, source: Source, task: str) -> None:
        super().__init__()
        self._source, self._subject = source, task
        self._evidence = Evidence(source.paths)
        self._top, self._tabs = Static(id="header"), TabbedContent(initial=self._first_page())
        self._pages = {page: _Page() for page in PAGES}
        self._tail: Tail | None = None
        self._loading: dict[str, Worker[None]] = {}
        self._drawn_at: dict[str, object] = {}  # a page -> how far the unit had got

    def compose(self) -> ComposeResult:
        yield self._top
        with self._tabs:
            for page in PAGES:
                yield TabPane(page.title(), self._pages[page], id=page)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.keep_up()

    def on_tabbed_content_tab_activated(self) -> None:
        self._pages[self._page].focus()
        self.keep_up()

    def action_turn(self, way: int) -> None:
        self.action_page(PAGES[(PAGES.index(self._page) + way) % len(PAGES)])

    def action_page(self, page: str) -> None:
        self.set_focus(None)  # or the page that has it would come back
        self._tabs.active = page

    def action_reload(self) -> None:
        self._drawn_at.clear()
        self.keep_up()

    def keep_up(self) -> None:
        try:
            self._draw()
        except (FlywheelError, OSError) as error:
            self._top.update(Text(self._source.complaint(error), "bold red"))

    def _draw(self) -> None:
        """Draw the page in sight again, if the unit has moved on since it was drawn."""
        page, history = self._page, self._source.state.history(self._subject)
        self._top.update(self._header())
        if not history or (page in self._loading and not self._loading[page].is_finished):
            return
        if page == "output":
            self._loading[page] = self.run_worker(self._follow(history))
        elif self._drawn_at.get(page) != len(history):
            self._drawn_at[page] = len(history)
            if page == "diff":
                # The app's, so that leaving this screen does not cut git short.
                self._loading[page] = self.app.run_worker(self._compare())
            else:
                self._pages[page].fill(self._text(page, story(self._source.state, self._subject)))

    @property
    def _page(self) -> str:
        return self._tabs.active or self._first_page()

    def _first_page(self) -> str:
        for call in self._source.board.andon:
            if call.subject == self._subject:
                return _PAGE_FOR.get(call.state, "output")
        unit = self._source.state.unit(self._subject)
        return "findings" if not unit else "output" if unit.in_flight else "plan"

    def _header(self) -> Text:
        task, board = self._subject, self._source.board
        name = Text(f"{one_line(task)}  ", "bold")
        lines = [Text.assemble(name, one_line(self._source.title(task)))]
        if row := next((row for row in board.units if row.task == task), None):
            facts = filter(None, (row.attempt, row.model, money(row.cost)))
            stage = (row.stage, HUES.get(row.stage, ""))
            lines.append(Text.assemble(stage, (f"  {one_line(' · '.join(facts))}", "dim")))
        for call in board.andon:
            if call.subject == task:
                lines.append(Text.assemble((f"{call.name}  ", "red"), one_line(call.detail[:300])))
                lines.append(Text.assemble(("next: ", "dim"), one_line(call.advice)))
        if row and row.panel:  # last, as a small terminal cuts the header short
            lines.append(Text(one_line(describe(row.panel)), "dim"))
        return Text("\n").join(lines)

    def _text(self, page: str, told: Story) -> Text:
        if page == "plan":
            return _pages.plan(told, self._evidence)
        if page == "gates":
            return _pages.gates(self._source.state, told, self._evidence)
        return _pages.findings(told) if page == "findings" else _pages.events(told)

    async def _follow(self, history: past.History) -> None:
        if not (sent := past.last(history, "dispatched")):
            self._pages["output"].fill(Text("It has not run yet.", "dim"))
            return
        if not self._tail or self._tail.dispatched != sent:
            self._tail = Tail(self._source.paths, sent, _PASSAGES)
        tail, is_over = self._tail, past.last(history, "dispatched", "finished", "lost") != sent
        await anyio.to_thread.run_sync(lambda: tail.catch_up(is_over=is_over))
        if self._drawn_at.get("output") != (tail.passages, is_over):
            self._drawn_at["output"] = tail.passages, is_over
            nothing = "No output is kept here." if is_over else "No output yet."
            text = _pages.output(tail.passages) or Text(nothing, "dim")
            self._pages["output"].fill(text, follow=True)

    async def _compare(self) -> None:
        try:
            async with open_factory(self._source.paths.root, project=False) as factory:
                text = _pages.diff(await unit_diff(factory, self._subject))
        except (FlywheelError, OSError) as error:
            text = Text(printable(str(error)), "dim")
        if self._pages["diff"].is_attached:
            self._pages["diff"].fill(text)
