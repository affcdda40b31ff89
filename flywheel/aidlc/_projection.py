"""Ledger events as AI-DLC rows. A value that the ledger lacks is left out, never made up."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256

import msgspec

from flywheel.aidlc._forks import SLUG
from flywheel.aidlc._format import Block, render, whole_seconds
from flywheel.aidlc._leaks import HOME
from flywheel.aidlc._stages import BOUNDARIES, Floors
from flywheel.aidlc._writer import row
from flywheel.ledger import Event, WaveRecord, parse_ts
from flywheel.protocol.readings import describe, passed

Fields = dict[str, object]
Row = tuple[str | None, Fields]  # without an event, a note
Rows = Iterator[Row]

_STAGE: Fields = {"Stage": "code-generation"}
_PAUSES = ("rate-limited", "suspended", "interrupted")
_VERDICTS = {"pass": "READY", "correct": "NOT-READY", "reject": "NOT-READY"}
_VERBATIM = ("User Input", "Feedback", "Request")
_NOT_IN_A_NOTE = "ts kind task attempt prev header baseline worktrees wave unknown".split()


class Numbers:
    """What is counted over the whole ledger, so that it is the same in every trail."""

    def __init__(self) -> None:
        self.waves: dict[str, int] = {}
        self.learnings = 0

    def see(self, event: Event) -> None:
        self.learnings += event.kind == "learning"
        if event.wave:
            self.waves.setdefault(event.wave.id, len(self.waves) + 1)


@dataclass
class _Unit:
    slug: str
    wave: WaveRecord | None = None  # that it is part of now
    worktree: str = ""  # the task worktree of its attempt, which makes it a Bolt
    adapter: str = ""
    paused: bool = False
    reviews: Counter[str] = field(default_factory=Counter)  # by reviewer
    readings: dict[str, bool] = field(default_factory=dict)  # since it last finished


class Projection:
    """One trail. Every event that it sees gives at least one row."""

    def __init__(self, numbers: Numbers, holds: Callable[[str], bool]) -> None:
        self.rows: list[str] = []
        self._numbers, self._holds = numbers, holds
        self._units: dict[str, _Unit] = {}
        self._floors = Floors()
        self._fire_ids: set[str] = set()
        self._waves: set[str] = set()
        self._is_running = False

    def see(self, line: str, event: Event) -> None:
        """`line` is the hash of the event's line in the ledger."""
        if event.wave and event.wave.id not in self._waves:
            of_no_task = msgspec.structs.replace(event, task="", attempt="")
            self._write(line, of_no_task, self._wave_start(event.wave))
        if self._holds(event.task) or not event.task:
            self._write(line, event, list(self._rows(line, event)) or [_note(event)])

    def _write(self, line: str, event: Event, rows: Iterable[Row]) -> None:
        time = parse_ts(event.ts)
        timestamp = "" if time is None else whole_seconds(time)
        origin = {"Kind": event.kind, "Line": line, "Task": event.task, "Attempt": event.attempt}
        traced = {f"Flywheel {key}": value for key, value in origin.items() if value}
        for name, own in rows:
            fields = {
                key: str(value) if key in _VERBATIM else HOME.sub("~", str(value))
                for key, value in (own | traced).items()
                if value not in (None, "")
            }
            heading = "Flywheel " + re.sub(r"[\W_]+", " ", event.kind).title()
            text = row(name, timestamp, fields) if name else render(heading, timestamp, fields)
            self.rows.append(text)
            if name in BOUNDARIES:
                self._floors.see(Block(name, timestamp, 0, "", 0, text))

    def _rows(self, line: str, event: Event) -> Rows:
        match event.kind:
            case "goal":
                yield from self._goal(event)
            case "note" if event.wave:
                yield from self._wave_end(event.wave)
            case "dispatched":
                yield from self._dispatched(event)
            case "finished" | "lost":
                yield from self._ended(event)
            case "validated" | "owns_checked":
                yield from self._reading(line, event)
            case "reviewed" if event.verdict in _VERDICTS:
                yield from self._review(line, event)
            case "inspected":
                yield from self._inspected(event)
            case "landed":
                yield from self._landed(event)
            case "suspended":
                yield "WORKFLOW_PARKED", _STAGE | {"Reason": event.note, "Until": event.until}
            case "unsuspended":
                yield "WORKFLOW_UNPARKED", {}
            case "learning" if event.scope == "project":
                candidate = {"Candidate-ID": f"L-{self._numbers.learnings:02}"}
                lesson = {"Heading": event.title, "Details": event.observed, "Ask": event.ask}
                yield "RULE_LEARNED", _STAGE | candidate | lesson
            case "session_start":
                yield "SESSION_STARTED", {"Session": event.session}
            case "session_end":
                yield "SESSION_ENDED", {"Session": event.session}
            case "dispatch_refused":
                yield "ERROR_LOGGED", {"Tool": "flywheel", "Error": f"{event.rule}: {event.note}"}
            case "probed":
                details = f"{event.model}: {event.reason}"
                yield "HEALTH_CHECKED", {"Request": event.note, "Details": details}

    def _unit(self, task: str) -> _Unit:
        if task not in self._units:
            self._units[task] = _Unit(_slug(task))
        return self._units[task]

    def _attempt(self) -> Fields:
        return _STAGE | {"Run floor": self._floors.of(str(_STAGE["Stage"]))}

    def _bolt(self, unit: _Unit) -> Fields:
        batch = self._numbers.waves[unit.wave.id] if unit.wave else None
        return {"Bolt names": unit.slug, "Batch number": batch, "Bolt slug": unit.slug}

    def _goal(self, event: Event) -> Rows:
        if not (goal := event.goal):
            return
        if goal.status == "active" and not self._is_running:
            yield "WORKFLOW_STARTED", {"Scope": goal.id, "Request": goal.title}
            yield "STAGE_STARTED", _STAGE | {"Agent": "flywheel"}
        elif goal.status == "met" and self._is_running:
            yield "STAGE_COMPLETED", _STAGE | {"Details": goal.title}
            yield "WORKFLOW_COMPLETED", {"Scope": goal.id, "Details": goal.title}
        self._is_running = goal.status == "active"

    def _members(self, wave: WaveRecord) -> dict[str, _Unit]:
        return {task: self._unit(task) for task in wave.units if self._holds(task)}

    def _wave_start(self, wave: WaveRecord) -> Rows:
        self._waves.add(wave.id)
        units = self._members(wave).values()
        for unit in units:
            unit.wave = wave
        names = ",".join(unit.slug for unit in units)
        batch: Fields = {"Batch number": self._numbers.waves[wave.id], "Unit names": names}
        plan: Fields = {"Unit obligations": names, "Concurrency cap": wave.jobs}
        yield "SWARM_STARTED", batch | plan | self._attempt()

    def _wave_end(self, wave: WaveRecord) -> Rows:
        batch: Fields = {"Batch number": self._numbers.waves[wave.id]}
        converged = failed = 0
        for task, unit in self._members(wave).items():
            unit.wave = None
            member = batch | {"Unit name": unit.slug, "Flywheel Task": task}
            if task in wave.failed:
                failed += 1
                yield "SWARM_UNIT_FAILED", member | {"Reason": wave.failed[task]}
            elif task not in wave.unfinished and unit.readings and all(unit.readings.values()):
                converged += 1
                yield "SWARM_UNIT_CONVERGED", member | self._attempt()
        if wave.unfinished:
            yield None, batch | {"Details": "the wave was stopped before all its units had ended"}
        else:
            yield "SWARM_COMPLETED", batch | {"Converged count": converged, "Failed count": failed}

    def _dispatched(self, event: Event) -> Rows:
        unit = self._unit(event.task)
        worktree = event.workdir if event.slot or "/worktrees/" in event.workdir else ""
        worker: Fields = {"Agent": event.adapter, "Model": event.model}
        if worktree and worktree != unit.worktree:
            place = {"Worktree path": worktree, "Base commit": event.base}
            yield "WORKTREE_CREATED", {"Bolt slug": unit.slug, **place}
        if unit.paused or not worktree:
            name = "UNIT_RESUMED" if unit.paused else "UNIT_STARTED"
            yield name, self._attempt() | {"Unit": unit.slug} | worker
        else:
            yield "BOLT_STARTED", self._bolt(unit) | {"Walking skeleton": "false"} | worker
        unit.worktree, unit.adapter, unit.paused = worktree, event.adapter, False

    def _ended(self, event: Event) -> Rows:
        unit = self._unit(event.task)
        unit.readings.clear()
        if event.kind == "finished":
            agent = {"Agent Type": unit.adapter, "Agent ID": event.session}
            yield "SUBAGENT_COMPLETED", {**agent, "Message": event.reason}
            if event.reason == "stop" and not event.rc:
                return
        if event.kind == "finished" and event.reason in _PAUSES:
            unit.paused = True
            then = f"resume at {event.reset_at}" if event.reset_at else ""
            pause: Fields = {"Unit": unit.slug, "Reason": event.reason, "Next Action": then}
            yield "UNIT_PAUSED", self._attempt() | pause
        elif unit.worktree:
            summary = ": ".join(filter(None, (event.reason or event.kind, event.note)))
            yield "BOLT_FAILED", {"Failed Bolt": unit.slug, "Error summary": summary}
        else:
            yield _note(event)

    def _reading(self, line: str, event: Event) -> Rows:
        fire = line
        while fire[:8] in self._fire_ids:
            fire = sha256(fire.encode()).hexdigest()
        self._fire_ids.add(fire[:8])
        is_gate = event.kind == "validated"
        name = f"gate-{event.gate}" if is_gate else "owns"
        is_green = passed(event) if is_gate else not (event.outside or event.reason)
        self._unit(event.task).readings[name] = is_green
        sensor: Fields = {
            "Fire id": fire[:8],
            "Sensor ID": name,
            "Stage slug": _STAGE["Stage"],
            "Output path": event.workdir or ".",
            "Source": event.source,
            "Flywheel Tree": event.tree,
        }
        yield "SENSOR_FIRED", sensor | {"Command": event.command}
        if is_green:
            yield "SENSOR_PASSED", sensor | {"Duration ms": event.duration_ms or None}
        else:
            why = describe(event) if is_gate or event.reason else ", ".join(event.outside)
            found = {"Detail path": event.path, "Findings count": len(event.outside) or None}
            yield "SENSOR_FAILED", sensor | found | {"Note": why}

    def _review(self, line: str, event: Event) -> Rows:
        unit = self._unit(event.task)
        # A panel's members share a session, and one's READY must not answer another's NOT-READY.
        reviewer = ":".join(filter(None, (event.session, event.category)))
        unit.reviews[reviewer] += 1
        review = _STAGE | {
            "Unit": unit.slug,
            "Reviewer": reviewer,
            "Iteration": unit.reviews[reviewer],
            "Request Id": f"review:{line[:32]}",
            "Flywheel Tree": event.tree,
        }
        yield "REVIEW_REQUESTED", review | {"Recovered": "true"}
        yield "REVIEW_COMPLETED", review | {"Verdict": _VERDICTS[event.verdict], "Note": event.note}

    def _inspected(self, event: Event) -> Rows:
        unit = self._unit(event.task)
        gate = _STAGE | {"Unit": unit.slug, "Actor": event.session, "Flywheel Tree": event.tree}
        if event.automatic:  # a gate's verdict is a human's word to AI-DLC
            yield _note(event)
        elif event.verdict == "pass":
            yield "GATE_APPROVED", gate | {"User Input": event.note}
        elif event.verdict in ("rework", "scrap"):
            yield "GATE_REJECTED", gate | {"Feedback": event.note}
        if event.verdict == "pass" and unit.worktree:
            yield "BOLT_COMPLETED", self._bolt(unit)
        elif event.verdict == "pass":
            yield "UNIT_COMPLETED", self._attempt() | {"Unit": unit.slug}

    def _landed(self, event: Event) -> Rows:
        unit = self._unit(event.task)
        if unit.worktree and unit.wave and event.batch:  # the queue lands a unit as one commit
            place = {"Worktree path": unit.worktree, "Target branch": unit.wave.target}
            how = {"Strategy": "squash", "Merge commit": event.commit}
            yield "WORKTREE_MERGED", {"Bolt slug": unit.slug, **place, **how}
        unit.worktree = ""


def _note(event: Event) -> Row:
    return None, {
        key.replace("_", " ").capitalize(): (
            value if isinstance(value, str) else msgspec.json.encode(value).decode()
        )
        for key, value in msgspec.to_builtins(event).items()
        if key not in _NOT_IN_A_NOTE
    }


def _slug(task: str) -> str:
    """The task itself if it can be a slug, or else a likeness that no other task has."""
    if SLUG.fullmatch(task):
        return task
    likeness = re.sub("[^a-z0-9]+", "-", task.lower()).strip("-")[:50]
    return f"task-{likeness}-{sha256(task.encode()).hexdigest()[:8]}"
