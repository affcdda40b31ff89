"""A list with a cursor, which draws only the lines in sight."""

from collections.abc import Callable
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from flywheel.views.floor.lines import Heading, Item, subject


class Listing(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"listing--cursor"}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "open"),
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("home,g", "edge(-1)", show=False),
        Binding("end,G", "edge(1)", show=False),
        Binding("tab", "section(1)", show=False),
        Binding("shift+tab", "section(-1)", show=False),
    ]

    class Moved(Message):
        pass

    class Chosen(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self._items: list[Item] = []
        self._draw: Callable[[Item], Text] = lambda item: Text()
        self._cursor = 0
        self._is_steered = False  # until then the cursor stays on top, where the andon appears

    @property
    def current(self) -> Item:
        return self._items[self._cursor] if self._items else ""

    @property
    def in_sight(self) -> list[Item]:
        return self._items[self.scroll_offset.y :][: self.size.height]

    def show(self, items: list[Item], draw: Callable[[Item], Text], *, from_top: bool) -> None:
        """The cursor stays with its unit, wherever that has gone."""
        self._is_steered &= not from_top
        task, old = subject(self.current), self._cursor
        was_in_sight = 0 <= old - self.scroll_offset.y < self.size.height
        self._items, self._draw = items, draw
        self.virtual_size = Size(0, len(items))
        same = (index for index, item in enumerate(items) if subject(item) == task)
        index = min(same, key=lambda index: abs(index - old), default=old) if task else old
        self._go(index if self._is_steered else 0, 1, scroll=was_in_sight or from_top)

    def render_line(self, y: int) -> Strip:
        index, width = y + self.scroll_offset.y, self.size.width
        item = self._items[index] if index < len(self._items) else ""
        text, style = self._draw(item), self.rich_style
        if index == self._cursor and subject(item):
            if self.app.no_color or self.app.native_ansi_color:
                text, style = Text(text.plain), style + Style(reverse=True)
            else:
                style += self.get_component_rich_style("listing--cursor")
        strip = Strip(Text.assemble(" ", text).render(self.app.console))
        return strip.apply_style(style).adjust_cell_length(width, style)

    def action_move(self, lines: int) -> None:
        self._is_steered = True
        self._go(self._cursor + lines, 1 if lines > 0 else -1)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * self.size.height)

    def action_edge(self, way: int) -> None:
        self.action_move(way * len(self._items))

    def action_section(self, way: int) -> None:
        if starts := [i for i, item in enumerate(self._items) if isinstance(item, Heading)]:
            here = sum(start < self._cursor for start in starts) - 1
            start = starts[(here + way) % len(starts)]
            self.scroll_to(y=start, animate=False, immediate=True)
            self.action_move(start + 1 - self._cursor)

    def action_choose(self) -> None:
        self._is_steered = True
        self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        index = event.y + self.scroll_offset.y
        if index < len(self._items) and subject(self._items[index]):
            self.action_move(index - self._cursor)
            if event.chain > 1:
                self.action_choose()

    def _go(self, index: int, way: int, *, scroll: bool = True) -> None:
        """To the first unit from `index` on in that way, or else in the other."""
        count = len(self._items)
        index = max(min(index, count - 1), 0)
        ways = (range(index, count), range(min(index, count - 1), -1, -1))[::way]
        self._cursor = next((i for each in ways for i in each if subject(self._items[i])), 0)
        if scroll:
            with_heading = Region(0, max(self._cursor - 1, 0), 1, 2)
            self.scroll_to_region(with_heading, animate=False, force=True, immediate=True)
        self.refresh()
        self.post_message(self.Moved())
