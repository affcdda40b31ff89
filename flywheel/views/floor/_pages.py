"""The pages of one unit, as text. Each is cut to a size that a terminal redraws at once."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from flywheel.ledger import State
from flywheel.streams import Passage
from flywheel.views.diff import Diff
from flywheel.views.evidence import Evidence
from flywheel.views.explain import moment_lines
from flywheel.views.story import Reading, Story, queue_readings
from flywheel.views.stream import passage_text
from flywheel.views.text import printable, span, visible

MOST_LINES = 1500
_MOST_CHARACTERS = 2000  # of one line or passage
_PASSAGES = {"text": "", "call": "blue", "trouble": "red", "info": "dim"}
_PATCH = {"+": "green", "-": "red", "@": "blue", "d": "bold", "i": "dim"}


def plan(story: Story, evidence: Evidence) -> Text:
    def newest(names: Iterable[str]) -> str:
        return next(filter(None, map(evidence.start_of, reversed(list(names)))), "")

    fresh = (attempt.prompt for attempt in story.attempts if attempt.name[:1] != "c")
    parts = {
        "The agent's plan": newest(attempt.plan for attempt in story.attempts),
        "Its report": newest(attempt.report for attempt in story.attempts[-1:]),
        "The brief": newest([story.brief, *fresh]) or story.brief,
    }
    blocks = (_block(Text(name, "bold"), text) for name, text in parts.items() if text)
    return _joined(blocks, "It has no brief.")


def output(passages: Iterable[Passage]) -> Text:
    lines = (Text(_cut(passage_text(passage)), _PASSAGES[passage.kind]) for passage in passages)
    return Text("\n").join(lines)


def gates(state: State, story: Story, evidence: Evidence) -> Text:
    """The latest first."""

    def queue(batch: str) -> Iterator[Text]:
        return (_reading("merge queue", r, evidence) for r in queue_readings(state, batch)[:-9:-1])

    def blocks() -> Iterator[Text]:
        yield from queue(story.batch)
        for attempt in story.attempts[:-9:-1]:
            yield from queue(attempt.batch)
            if attempt.outside:
                heading = Text(f"✗ {printable(attempt.name)}  outside its owns", "bold red")
                yield _block(heading, "\n".join(attempt.outside[:50]))
            yield from (_reading(attempt.name, r, evidence) for r in attempt.readings[:-17:-1])

    return _joined(blocks(), "No gate has run yet.")


def diff(change: Diff) -> Text:
    lines = change.patch.split("\n", MOST_LINES)
    text = Text("\n").join(
        Text(visible(_cut(line)), _PATCH.get(line[:1], "")) for line in lines[:MOST_LINES]
    )
    if len(lines) > MOST_LINES:
        text.append(printable(f"\nThe rest: flywheel diff {change.task}"), "yellow")
    return text or Text("It has changed nothing.", "dim")


def findings(story: Story) -> Text:
    def block(finding: dict[str, object]) -> Text:
        hue = "red" if finding["status"] == "open" else "dim"
        heading = Text(printable("{severity}: {claim}".format_map(finding)), f"bold {hue}")
        where = "{file}:{line}".format_map(finding).removesuffix(":0")
        where += " · {id} · {status}".format_map(finding)
        fix = finding["fix"] and f"Fix: {finding['fix']}"
        return _block(heading, "\n".join(map(str, filter(None, [where, finding["scenario"], fix]))))

    open_first = sorted(story.findings, key=lambda finding: finding["status"] != "open")
    return _joined(map(block, open_first), "No reviewer has found anything.")


def events(story: Story) -> Text:
    return Text("\n".join(map(_cut, moment_lines(story)[-MOST_LINES:])))


def _reading(where: str, reading: Reading, evidence: Evidence) -> Text:
    heading = Text.assemble(
        ("✓ ", "green") if reading.passed else ("✗ ", "red"),
        (printable(f"{where}  {reading.command or reading.gate}"), "bold"),
        (printable(f"  {reading.outcome}, {span(reading.duration_ms / 1000)}"), "dim"),
    )
    return _block(heading, evidence.end_of(reading.log, 3 if reading.passed else 40))


def _block(heading: Text, body: str) -> Text:
    return Text.assemble(heading, *(f"\n  {line}" for line in printable(body).splitlines()))


def _joined(blocks: Iterable[Text], otherwise: str) -> Text:
    return Text("\n\n").join(blocks) or Text(otherwise, "dim")


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
