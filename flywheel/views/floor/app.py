"""The live floor."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import ClassVar

import anyio
from rich.terminal_theme import TerminalTheme
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.pilot import Pilot
from textual.screen import ModalScreen, Screen
from textual.theme import Theme
from textual.widgets import Footer, Input, Static

from flywheel.errors import FlywheelError
from flywheel.protocol import history as past
from flywheel.views.board import Call, Row
from flywheel.views.floor import lines
from flywheel.views.floor._listing import Listing
from flywheel.views.floor._tail import Tail
from flywheel.views.floor._unit import UnitScreen
from flywheel.views.floor.source import Source
from flywheel.views.text import one_line

_TICK = 0.5  # seconds
# Page, ink, then the terminal's red, green, yellow, blue, magenta and cyan.
_SKINS = {
    "dark": "11141b e6e6e6 ff6b6b 45c586 e8b04b 6a9cf5 b18cf0 56c2d6",
    "light": "ffffff 1b2130 d0342c 17894f a86f00 3672e0 8a55d6 0e7f93",
}
_HELP = {
    "↑ ↓ j k": "move",
    "g G": "to the top, the end",
    "tab": "to the next section",
    "enter": "open the unit",
    "← → 1-6": "turn a unit's pages",
    "/": "filter",
    "s": "change the order",
    "esc": "back, or clear the filter",
    "q": "quit; agents go on",
    "": "",
    "✓ ✗ ·": "a reviewer passed, objects, has not looked",
}


class HelpScreen(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark,enter", "dismiss")]

    def compose(self) -> ComposeResult:
        rows = (Text.assemble((f"{keys:9}", "bold"), what) for keys, what in _HELP.items())
        with VerticalScroll():
            yield Static(Text("\n").join(rows))


class FloorScreen(Screen[None]):
    AUTO_FOCUS = "Listing"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "filter", "filter"),
        Binding("s", "sort", "sort"),
        Binding("escape", "clear", show=False),
    ]

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self._orders = cycle(lines.ORDERS)
        self._order = next(self._orders)
        self._tails: dict[str, Tail] = {}  # of the running units in sight
        self._top, self._listing, self._hint = Static(id="header"), Listing(), Static(id="hint")
        self._filter = Input(placeholder="name, stage, state, model or title", compact=True)
        self._trouble = Static(id="trouble")

    def compose(self) -> ComposeResult:
        yield from (self._top, self._listing, self._filter, self._trouble, self._hint)
        yield Footer(compact=True)

    def report(self, trouble: str) -> None:
        """Say why the ledger cannot be read, or with "" that it can."""
        if trouble:
            self._trouble.update(Text(trouble, "bold red"))
        self._trouble.display, self._hint.display = bool(trouble), not trouble
        self.on_listing_moved()

    def on_resize(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def redraw(self, *, from_top: bool = False) -> None:
        source, words = self._source, self._filter.value
        painter = lines.Painter(source.board, self.app.size.width - 2, self._doing)
        header = Text("\n").join(painter.header(source.paths.root.name))
        self._top.update(header)
        found = lines.sections(source.board, source.title, words=words, order=self._order)
        items = list(lines.listed(found)) or ["Nothing matches." if words else lines.NO_UNITS]
        self._listing.show(items, lambda item: painter.line(item, source.now), from_top=from_top)

    def keep_up(self) -> None:
        """Ages and last actions move on with no event."""
        if all(worker.is_finished for worker in self.workers):
            self._tails = dict(self._tails_in_sight())
            self.run_worker(self._listen())

    async def _listen(self) -> None:
        for tail in self._tails.values():
            await anyio.to_thread.run_sync(tail.catch_up)
        self._listing.refresh()

    def _tails_in_sight(self) -> Iterator[tuple[str, Tail]]:
        for item in self._listing.in_sight:
            if isinstance(item, Row) and item.stage == "running":
                if sent := past.last(self._source.state.history(item.task), "dispatched"):
                    tail = self._tails.get(item.task)
                    if not tail or tail.dispatched != sent:
                        tail = Tail(self._source.paths, sent, 1)
                    yield item.task, tail

    def _doing(self, row: Row) -> Text:
        text = lines.purpose(row, self._source.title(row.task))
        if row.stage == "running" and (tail := self._tails.get(row.task)) and tail.passages:
            text.truncate(max(self.app.size.width // 4, 12), overflow="ellipsis", pad=True)
            text.append(f"  {one_line(tail.passages[-1].text[:300])}", "blue")
        return text

    def on_listing_moved(self) -> None:
        item = self._listing.current
        if isinstance(item, Call):
            hint = Text.assemble(("next: ", "dim"), one_line(item.advice))
        else:
            clear = " · esc clears the filter" if self._filter.display else ""
            hint = Text(f"sorted by {self._order}{clear}", "dim")
        self._hint.update(hint, layout=False)

    def on_listing_chosen(self) -> None:
        task = lines.subject(self._listing.current)
        if task and not self._trouble.display and self._source.state.history(task):
            self.app.push_screen(UnitScreen(self._source, task))

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def on_input_changed(self) -> None:
        self.redraw(from_top=True)

    def on_input_submitted(self) -> None:
        self._filter.display = bool(self._filter.value)
        self.set_focus(self._listing)

    def action_clear(self) -> None:
        self._filter.value = ""
        self.on_input_submitted()

    def action_sort(self) -> None:
        self._order = next(self._orders)
        self.redraw(from_top=True)


class FloorApp(App[None]):
    CSS_PATH = "floor.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "help", "help"),
        Binding("q", "quit", "quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source, self._floor = source, FloorScreen(source)
        self.animation_level = "none"
        self._wear(source.config.factory.skin)

    def get_default_screen(self) -> Screen[None]:
        return self._floor

    def on_mount(self) -> None:
        self.set_interval(_TICK, self.tick)

    def tick(self) -> None:
        if not self.is_running:
            return
        trouble = ""
        try:
            if self._source.refresh() and self.screen is self._floor:
                self._floor.redraw()
            if isinstance(self.screen, FloorScreen | UnitScreen) and self.screen.is_mounted:
                self.screen.keep_up()
        except (FlywheelError, OSError) as error:  # as while git checks the ledger out
            trouble = self._source.complaint(error)
        self._floor.report(trouble)

    def action_help(self) -> None:
        self.push_screen(HelpScreen())

    def _wear(self, skin: str) -> None:
        if skin not in _SKINS:
            self.theme = "ansi-dark"  # the terminal's own colours
            return
        codes = _SKINS[skin].split()
        page, ink, *hues = ((r, g, b) for r, g, b in map(bytes.fromhex, codes))
        self.ansi_theme_dark = self.ansi_theme_light = TerminalTheme(page, ink, [page, *hues, ink])
        blue = f"#{codes[5]}"
        self.register_theme(
            Theme(
                skin,
                primary=blue,
                accent=blue,
                background=f"#{codes[0]}",
                foreground=f"#{codes[1]}",
                dark=skin == "dark",
            )
        )
        self.theme = skin


async def settle(pilot: Pilot[None]) -> list[str]:
    """The screen's lines, once it has caught up with the ledger and has nothing left to load."""
    app = pilot.app
    assert isinstance(app, FloorApp)

    async def idle() -> None:
        await pilot.pause()
        while not all(worker.is_finished for worker in app.workers):
            await pilot.pause(0.01)

    await idle()
    app.tick()
    await idle()
    await pilot.pause()
    # textual's only public export is SVG.
    return [strip.text.rstrip() for strip in app.screen._compositor.render_strips()]


async def frames(source: Source, keys: Sequence[str], size: tuple[int, int]) -> list[list[str]]:
    """With no terminal: the first screen, and the screen after each key until one quits."""
    app = FloorApp(source)
    async with app.run_test(size=size) as pilot:
        shown = [await settle(pilot)]
        for key in keys:
            await pilot.press(key)
            if app.return_code is not None:
                break
            shown.append(await settle(pilot))
    return shown
