"""One attempt's stream, folded into ledger events."""

import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import Any

from flywheel.ledger import Event, Tokens, format_ts
from flywheel.streams._activity import Activity
from flywheel.streams._adapters import adapter
from flywheel.streams._attempt import Context, Ending
from flywheel.streams._bounds import clipped_line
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
    Spent,
    Started,
    Step,
    Text,
)
from flywheel.streams._verdict import Verdict, judge

_PLAN_BY_STEP = 20
_ACTION_BYTES = 80
# List and quote markers are dropped from the plan; emphasis is kept.
_PLAN = re.compile(r"^(?:[ \t>#+-]|\*(?=[ \t]))*+([*_`]*+PLAN[*_`]* )", re.MULTILINE)
# A session id is later an argument to the agent, so it must not look like a flag.
_SESSION = re.compile(r"\w[\w.:-]{0,199}", re.ASCII)


def _unmasked(text: str) -> str:
    return text


class Transcript:
    """Bytes in, events out, with the attempt's present state in between.

    The events depend only on the context, the bytes and the ending, not on how the chunks fall.
    Each kind, and each signal, comes at most once. Their `ts` is left to the ledger. No bytes can
    make a method raise, and memory does not grow with the stream.

    `mask` hides secrets. It sees each text whole, before any clipping could disguise one.
    """

    def __init__(self, context: Context, *, mask: Callable[[str], str] = _unmasked) -> None:
        self.context = context
        self.mask = mask
        self.session = context.session
        self.steps = 0
        self.cost = 0.0
        self.retry_wait = 0.0  # seconds of an announced retry; 0 once another line follows

        self._lines = LineSplitter()
        self._parser = adapter(context.adapter).parser(context)
        self._activity = Activity(context, mask)
        self._digest = sha256()
        self._skipped = 0
        self._planned = context.checked_in
        self._firm = self._provisional = Tokens()
        self._peak_reasoning = 0
        self._text = ""
        self._latest: Call | Text | Retrying | None = None
        self._limit: Limit | None = None
        self._result: Result | None = None

        self._events: list[Event] = []
        self._emitted: set[tuple[str, str]] = set()
        self._files: dict[str, str] = {}

    @property
    def tokens(self) -> Tokens:
        return self._firm + self._provisional

    @property
    def last_text(self) -> str:
        return self.mask(self._text)

    @property
    def last_action(self) -> str:
        """What the agent did last, as one short line that is safe to print."""
        match self._latest:
            case Call() as call:
                action = self._activity.describe(call)
            case Text(text):
                action = text
            case Retrying(seconds):
                action = f"retrying in {seconds:.0f}s"
            case _:
                action = ""
        return clipped_line(self.mask(action), _ACTION_BYTES)

    @property
    def busy(self) -> bool:
        """A tool call or a background job is under way, so silence is no sign of a stall."""
        return self._activity.has_calls or self._activity.has_jobs

    @property
    def may_hide_a_call(self) -> bool:
        """This agent's silence may be a command's, which only its processes can tell."""
        return self._parser.may_hide_a_call

    @property
    def result(self) -> Result | None:
        """How the agent says it ended. For a failure: its whole text and any headers, unmasked."""
        return self._result

    @property
    def concluded(self) -> bool:
        """The result is in and no job is running: all that is left is to exit."""
        return self._result is not None and not self._activity.has_jobs

    def feed(self, chunk: bytes) -> list[Event]:
        """Read the stream's next bytes, and return the events that they complete."""
        self._digest.update(chunk)
        self._read(self._lines.feed(chunk))
        return self._take_events()

    def finish(self, ending: Ending) -> list[Event]:
        """End the stream, and return the remaining events, `finished` among them."""
        self._read(self._lines.close())
        for seen in self._parser.close(ending.rc):
            _HANDLERS[type(seen)](self, seen)
        activity = self._activity
        activity.settle()
        verdict = judge(
            ending, self._result, steps=self.steps, abandoned=activity.abandoned, limit=self._limit
        )

        if self._text and verdict.reason == "stop":
            self._emit_file("report", "report.md", self.last_text)
        elif self._text:
            self._files[self.context.run_path("partial.md")] = self.last_text
        # A paused attempt goes on later, and may check in then.
        if self.steps and verdict.reason not in ("suspended", "interrupted"):
            self._miss_plan(f"finished after {self.steps} steps with no PLAN check-in")
        self._emit_finished(ending, verdict)
        if verdict.signal:
            self._signal(verdict.signal)
        if activity.wrote_outside:
            self._signal("off-course", _listing("wrote outside the tree", activity.wrote_outside))
        if activity.denials:
            self._signal("permission-denied", _listing("permission denied", activity.denials))
        return self._take_events()

    def take_files(self) -> dict[str, str]:
        """New plan, report and partial files by root-relative path, to write before the events."""
        files, self._files = self._files, {}
        return files

    def _read(self, lines: list[bytes | None]) -> None:
        read, handlers = self._parser.read, _HANDLERS
        for line in lines:
            self.retry_wait = 0.0
            if line is None:
                self._skipped += 1
                self._activity.settle()  # it may have been the answer that a call is waiting for
            else:
                for seen in read(line):
                    handlers[type(seen)](self, seen)

    def _on_started(self, seen: Started) -> None:
        self._result = None
        if not self._activity.workdir and seen.workdir.startswith("/"):
            self._activity.workdir = seen.workdir
        if _SESSION.fullmatch(seen.session):
            self.session = seen.session
        self._emit("started", session=self.session)

    def _on_step(self, seen: Step) -> None:
        self._result = None
        self.steps += 1
        if seen.reasoning:
            self._peak_reasoning = max(self._peak_reasoning, seen.reasoning)
        if self.steps == _PLAN_BY_STEP:
            self._miss_plan()

    def _on_text(self, seen: Text) -> None:
        if not seen.text or seen.text.isspace():
            return
        self._latest = seen
        if not seen.aside:
            self._text = seen.text
        if not self._planned and "PLAN" in seen.text and (plan := _PLAN.search(seen.text)):
            self._planned = True
            self._emit_file("worker_plan", "plan.md", self.mask(seen.text[plan.start(1) :]))

    def _on_call(self, seen: Call) -> None:
        self._latest = seen
        self._activity.begin(seen)
        if (
            seen.effect == "read"
            and self._activity.off_course
            and ("off-course", "") not in self._emitted
        ):
            self._emit("off-course", note=self._note(", ".join(self._activity.read_outside)))
            self._signal("off-course")

    def _on_call_ended(self, seen: CallEnded) -> None:
        self._activity.end(seen.id, failed=seen.failed)

    def _on_denied(self, seen: Denied) -> None:
        denial = self._activity.deny(seen.call)
        if seen.live:
            self._signal("permission-denied", f"permission denied (live): {denial}")

    def _on_job_started(self, seen: JobStarted) -> None:
        self._activity.start_job(seen)

    def _on_job_ended(self, seen: JobEnded) -> None:
        self._activity.end_job(seen)

    def _on_spent(self, seen: Spent) -> None:
        self.cost += seen.cost
        if seen.provisional:
            self._provisional += seen.tokens
        else:
            self._firm += seen.tokens
            self._provisional = Tokens()

    def _on_retrying(self, seen: Retrying) -> None:
        self._latest, self._result = seen, None
        self.retry_wait = seen.seconds

    def _on_limit(self, seen: Limit) -> None:
        self._limit = seen

    def _on_result(self, seen: Result) -> None:
        self._result = seen
        self._activity.settle()

    def _miss_plan(self, note: str = "") -> None:
        if not self._planned:
            self._emit("no-plan", note=note)
            self._signal("no-plan")

    def _emit_finished(self, ending: Ending, verdict: Verdict) -> None:
        activity, limit = self._activity, self._limit
        wrote, wrote_from_tree = activity.wrote(ending.changed)
        gates_unrun = activity.gates_unrun if verdict.reason == "stop" else ()
        skipped = f"skipped {self._skipped} line(s) of {LINE_LIMIT >> 20} MiB or more"
        self._emit(
            "finished",
            session=self.session,
            model=self.context.model,
            rc=verdict.rc,
            reason=verdict.reason,
            note=self._note(
                ending.note,
                verdict.note,
                _listing("permission denied", activity.denials),
                _listing("wrote outside the tree", activity.wrote_outside),
                _listing("gates never run by the worker", gates_unrun),
                skipped if self._skipped else "",
            ),
            sha256=self._digest.hexdigest(),
            tokens=self.tokens if self.tokens != Tokens() else None,
            cost=round(self.cost, 9) or 0,  # sums of floats grow tails
            steps=self.steps,
            peak_reasoning=self._peak_reasoning,
            wrote=wrote,
            wrote_from_tree=wrote_from_tree,
            commands=activity.commands,
            gates_unrun=gates_unrun,
            reset_at=verdict.reset_at,
            limit_utilization=(limit and limit.utilization) or 0,
            limit_reset_at=format_ts(limit.resets_at) if limit else "",
            limit_window=clipped_line(limit.window) if limit else "",
        )

    def _emit_file(self, kind: str, suffix: str, text: str) -> None:
        path = self.context.run_path(suffix)
        self._files[path] = text
        self._emit(kind, path=path, sha256=sha256(text.encode()).hexdigest())

    def _signal(self, signal: str, note: str = "") -> None:
        path = self.context.run_path("jsonl")
        self._emit("signal", signal, session=self.session, path=path, note=self._note(note))

    def _emit(self, kind: str, signal: str = "", **fields: Any) -> None:
        if (kind, signal) not in self._emitted:
            self._emitted.add((kind, signal))
            task, attempt = self.context.task, self.context.attempt
            self._events.append(
                Event(task=task, kind=kind, attempt=attempt, signal=signal, **fields)
            )

    def _note(self, *parts: str) -> str:
        return "; ".join(clipped_line(self.mask(part)) for part in parts if part)

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events


_HANDLERS: dict[type[Observation], Callable[[Transcript, Any], None]] = {
    Started: Transcript._on_started,
    Step: Transcript._on_step,
    Text: Transcript._on_text,
    Call: Transcript._on_call,
    CallEnded: Transcript._on_call_ended,
    Denied: Transcript._on_denied,
    JobStarted: Transcript._on_job_started,
    JobEnded: Transcript._on_job_ended,
    Spent: Transcript._on_spent,
    Retrying: Transcript._on_retrying,
    Limit: Transcript._on_limit,
    Result: Transcript._on_result,
}


def _listing(title: str, items: Iterable[str]) -> str:
    return f"{title}: {listed}" if (listed := ", ".join(items)) else ""


def replay(
    chunks: Iterable[bytes],
    context: Context,
    ending: Ending,
    *,
    mask: Callable[[str], str] = _unmasked,
) -> Iterator[Event]:
    """The events that a whole recorded stream yields."""
    transcript = Transcript(context, mask=mask)
    for chunk in chunks:
        yield from transcript.feed(chunk)
    yield from transcript.finish(ending)
