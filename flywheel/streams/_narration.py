"""A stream as a person would read it: what the agent said and did, in order."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from flywheel.streams._adapters import adapter
from flywheel.streams._attempt import Context
from flywheel.streams._bounds import remember
from flywheel.streams._lines import LINE_LIMIT, LineSplitter
from flywheel.streams._observations import (
    Call,
    CallEnded,
    Denied,
    JobEnded,
    JobStarted,
    Limit,
    Observation,
    Result,
    Retrying,
    Text,
)
from flywheel.streams._plain import PlainParser


class Passage(NamedTuple):
    kind: Literal["text", "call", "trouble", "info"]
    text: str


class Narrator:
    """Bytes in, passages out. Their text is raw: it may hold secrets and control characters."""

    def __init__(self, context: Context) -> None:
        self._lines = LineSplitter()
        self._parser = adapter(context.adapter).parser(context)
        self._workdir = context.workdir
        self._calls: dict[str, str] = {}  # open ones, to name when they fail
        self._said = ""

    def feed(self, chunk: bytes) -> Iterator[Passage]:
        return self._read(self._lines.feed(chunk))

    def close(self) -> Iterator[Passage]:
        return self._read(self._lines.close())

    def _read(self, lines: list[bytes | None]) -> Iterator[Passage]:
        if None in lines:
            yield Passage("trouble", f"skipped a line of {LINE_LIMIT >> 20} MiB or more")
        whole = [line for line in lines if line is not None]
        if not isinstance(self._parser, PlainParser):
            told = (self._tell(seen) for line in whole for seen in self._parser.read(line))
            yield from filter(None, told)
        elif whole:
            yield Passage("text", b"\n".join(whole).decode(errors="replace"))

    def _tell(self, seen: Observation) -> Passage | None:
        match seen:
            case Text(text) if text.strip() not in ("", self._said):  # a result repeats the last
                self._said = text.strip()
                return Passage("text", self._said)
            case Call():
                self._said, name = "", self._name(seen)
                remember(self._calls, seen.id, name)
                return Passage("call", name)
            case CallEnded(id, failed) if (name := self._calls.pop(id, "")) and failed:
                return Passage("trouble", f"failed: {name}")
            case Denied(call) if name := self._calls.pop(call.id, "") or self._name(call):
                return Passage("trouble", f"denied: {name}")
            case JobStarted(description=description) if description:
                return Passage("info", f"in the background: {description}")
            case JobEnded(abandoned=True):
                return Passage("trouble", "a background job was cut off")
            case Retrying(seconds):
                return Passage("info", f"retrying in {seconds:.0f}s")
            case Limit(window, rejected=True):
                return Passage("trouble", f"rate limit reached: {window}")
            case Result(reason, message) if reason != "stop":
                return Passage("trouble", f"{reason}: {message}".removesuffix(": "))
        return None

    def _name(self, call: Call) -> str:
        is_local = self._workdir and call.effect != "shell"
        target = call.target.removeprefix(f"{self._workdir}/") if is_local else call.target
        return f"{call.tool} {target}".strip()
