"""`flywheel report`: a whole ledger as one HTML page, which asks nothing of any server."""

from base64 import b64encode
from functools import lru_cache, partial
from hashlib import sha256
from importlib import resources
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from flywheel import config
from flywheel.factory.facts import Facts
from flywheel.ledger import SECOND, Reader, State, format_ts
from flywheel.masking import Mask
from flywheel.paths import Paths
from flywheel.views.board import STAGES, Row, Surveyor
from flywheel.views.events import cause_in_words
from flywheel.views.evidence import Evidence
from flywheel.views.explain import moment_lines
from flywheel.views.report import _graph
from flywheel.views.report._timeline import Axis, Span, packed, spans
from flywheel.views.spend import spend
from flywheel.views.story import queue_readings, story
from flywheel.views.text import local_time, money, printable, span

_MOST_LANES = 40  # with more units than this, those that do not overlap share a lane


class _Unit(NamedTuple):
    row: Row
    title: str
    needs: tuple[str, ...]
    spans: list[Span]

    @property
    def seconds(self) -> float:
        return sum(span.end - span.start for span in self.spans) / SECOND


def report(paths: Paths, now: int) -> str:
    reader, mask = Reader(paths.home), Mask()
    state = reader.state
    board = Surveyor(paths, config.load(paths.config)).board(state, now)
    units = {row.task: _unit(paths, state, row, now, mask) for row in board.units}
    begun = sorted((u for u in units.values() if u.spans), key=lambda u: u.spans[0].start)
    times = [time for unit in begun for span in unit.spans for time in (span.start, span.end)]
    script = resources.files(__name__).joinpath("page.js").read_text(encoding="utf-8")
    return (
        _templates()
        .get_template("page.html")
        .render(
            name=paths.root.name,
            board=board,
            units=units,
            by_stage=sorted(units.values(), key=lambda unit: STAGES.index(unit.row.stage)),
            begun=begun,
            lanes=len(begun) > _MOST_LANES and packed({u.row.task: u.spans for u in begun}),
            period=times and (format_ts(min(times)), format_ts(max(times))),
            axis=Axis(span for unit in begun for span in unit.spans),
            graph=_graph.graph(
                {task: unit.needs for task, unit in units.items()},
                {task: unit.seconds for task, unit in units.items()},
            ),
            box=(_graph.BOX_WIDTH, _graph.BOX_HEIGHT),
            spent=spend(reader.events()),
            story=partial(story, state),  # told one at a time, as the page gets to them
            queue_readings=lru_cache(partial(queue_readings, state)),
            moment_lines=moment_lines,
            cause_in_words=cause_in_words,
            evidence=Evidence(paths),
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )
    )


def _unit(paths: Paths, state: State, row: Row, now: int, mask: Mask) -> _Unit:
    history, unit = state.history(row.task), state.unit(row.task)
    title = mask(Facts(paths, state).title(history))
    return _Unit(row, title, unit.needs if unit else (), spans(history, now))


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters |= {
        "money": money,
        "span": span,
        "time": local_time,
        "count": "{:,}".format,
        "percent": "{:.3f}%".format,
    }
    return templates
