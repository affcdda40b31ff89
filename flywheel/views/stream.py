"""An attempt's output as readable text, from its start and as it grows."""

from collections.abc import Iterator
from contextlib import suppress

from flywheel.errors import FlywheelError
from flywheel.ledger import Event, is_group
from flywheel.masking import Mask
from flywheel.paths import Paths
from flywheel.protocol.history import History
from flywheel.streams import Context, Narrator, Passage
from flywheel.views.text import printable

_CHUNK = 1 << 20
_MARKS = {"text": "", "call": "> ", "trouble": "! ", "info": "- "}


def dispatch_of(history: History, attempt: str = "") -> Event:
    """The `dispatched` event of `attempt`, or the latest. Raises `FlywheelError` if none."""
    sent = {event.attempt: event for event in history if event.kind == "dispatched"}
    task = history[0].task
    if is_group(task):
        raise FlywheelError(f"{task} has no worker", fix=f"flywheel explain {task}")
    if not sent:
        raise FlywheelError(f"{task} has not run yet", fix=f"flywheel run {task}")
    if attempt and attempt not in sent:
        raise FlywheelError(f"{task} has no attempt {attempt!r}", fix=f"one of: {', '.join(sent)}")
    return sent[attempt or next(reversed(sent))]


class Stream:
    """Follows one attempt's run file. Its passages hold no secrets and no control characters."""

    def __init__(self, paths: Paths, dispatched: Event) -> None:
        task, attempt = dispatched.task, dispatched.attempt
        self.path = paths.run(task, attempt, ".jsonl")
        self._errors = paths.run(task, attempt, ".err")
        self._offset = 0
        self._mask = Mask()
        self._narrator = Narrator(
            Context(
                task=task,
                attempt=attempt,
                adapter=dispatched.adapter or "sim",  # which reads either of two formats
                workdir=dispatched.workdir or str(paths.root),
            )
        )

    def read(self) -> Iterator[Passage]:
        """What has been written since the last call; nothing if there is no run file."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._offset)
            while chunk := file.read(_CHUNK):
                self._offset += len(chunk)
                yield from map(self._safe, self._narrator.feed(chunk))

    def finish(self) -> Iterator[Passage]:
        """For an attempt that is over: the rest, and the start of what it wrote to stderr."""
        from flywheel.factory.excerpts import head

        yield from self.read()
        yield from map(self._safe, self._narrator.close())
        if errors := head(self._errors):
            yield self._safe(Passage("info", f"stderr: {errors}"))

    def _safe(self, passage: Passage) -> Passage:
        return Passage(passage.kind, self._mask(printable(passage.text)))


def passage_text(passage: Passage) -> str:
    mark = _MARKS[passage.kind]
    return mark + passage.text.replace("\n", "\n" + " " * len(mark))
