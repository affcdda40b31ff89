"""`flywheel feedback`: recording learnings, and passing on those that are about flywheel."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flywheel import files
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.ledger import Event, State
from flywheel.paths import Paths
from flywheel.protocol.history import untriaged
from flywheel.protocol.learnings import Learning, learnings
from flywheel.repo import Gh

KINDS = ("learning", "dismissed")

_START, _END = "<!-- flywheel:learnings:start -->", "<!-- flywheel:learnings:end -->"
_SECTIONS = {"flywheel": "Feedback for flywheel", "project": "Project learnings"}
_ABSOLUTE_PATH = re.compile(r"(?<![\w.:/<>~-])~?(?:/[^\s/`'\"(),;:]+){2,}")


async def add(factory: Factory, event: Event) -> Learning:
    """Record a `learning`, which triages the signals of its task that it names."""
    factory.require_lead("triage signals")
    async with factory.ledger.exclusive() as state:
        raised = untriaged(state.history(event.task))
        await factory.record(event)
        write_learnings(factory)
        for name in sorted(set(event.signals).difference(raised)):
            factory.warn(f"{event.task} has no untriaged signal {name}")
        return learnings(factory.state)[-1]


async def dismiss(factory: Factory, number: str, reason: str) -> None:
    factory.require_lead("dismiss a learning")
    async with factory.ledger.exclusive() as state:
        if not (learning := next((it for it in learnings(state) if it.id == number), None)):
            raise FlywheelError(f"there is no learning {number}", fix="see `flywheel feedback`")
        if not learning.dismissed:
            await factory.record(
                Event(
                    task=learning.task,
                    kind="dismissed",
                    session=factory.session,
                    id=number,
                    note=reason,
                )
            )
        write_learnings(factory)


async def regenerate(factory: Factory) -> Path:
    async with factory.ledger.exclusive():
        return write_learnings(factory)


def write_learnings(factory: Factory) -> Path:
    """Bring `learnings.md` up to date, keeping any text of the user's. Hold the ledger's lock."""
    known = learnings(factory.state)
    parts = ["# Learnings", "Written by `flywheel feedback`. Edits between the markers are lost."]
    for scope, heading in _SECTIONS.items():
        entries = [_entry(learning) for learning in known if learning.scope == scope]
        parts += [f"## {heading}", *(entries or ["None."])]
    path = factory.paths.home / "learnings.md"
    files.put_block(path, _START, _END, "\n\n".join(parts))
    return path


@dataclass(frozen=True)
class Report:
    text: str
    ids: Sequence[str]
    kept_local: int  # the project's own learnings


def report(paths: Paths, state: State) -> Report:
    """The open learnings about flywheel, without the paths of this machine."""
    current = [learning for learning in learnings(state) if not learning.dismissed]
    ours = [learning for learning in current if learning.scope == "flywheel"]

    def scrubbed(text: str) -> str:
        text = text.replace(f"{paths.root}/", "").replace(str(paths.root), ".")
        return _ABSOLUTE_PATH.sub("[path]", text.replace("file://", ""))

    text = "\n\n".join([f"# {_SECTIONS['flywheel']}", *(scrubbed(_entry(it)) for it in ours)])
    return Report(text + "\n", [learning.id for learning in ours], len(current) - len(ours))


async def submit(factory: Factory, *, consent: bool) -> str:
    """Open one issue upstream that holds the report. Returns its URL, or "" if it is empty."""
    factory.require_lead("submit feedback")
    settings = factory.config.feedback
    if settings.submit == "never":
        raise Refusal("feedback", "feedback.submit is never", fix="flywheel feedback export")
    if not settings.upstream:
        raise Refusal(
            "feedback", "no upstream is set", fix="flywheel config set feedback.upstream OWNER/REPO"
        )
    if not (made := report(factory.paths, factory.state)).ids:
        return ""
    factory.say(f"{made.text}\n{made.kept_local} project-scoped kept local")
    if not consent:
        raise Refusal(
            "consent",
            f"this text would become an issue in {settings.upstream}; nothing was sent",
            fix="read it, then: flywheel feedback submit --yes",
        )
    flags = (f"--repo={settings.upstream}", f"--title={_SECTIONS['flywheel']}", "--body-file=-")
    url = await Gh(factory.paths.root).once("issue", "create", *flags, stdin=made.text.encode())
    return files.text_of(url).strip()


def _entry(learning: Learning) -> str:
    fields = {
        "Task": learning.task,
        "Observed": learning.observed,
        "Evidence": learning.evidence,
        "Ask": learning.ask,
        "Signals": ", ".join(learning.signals),
        "Dismissed": learning.reason,
    }
    lines = [f"### {learning.id} {learning.severity}: {_inline(learning.title)}", ""]
    return "\n".join(lines + [f"- {key}: {_inline(text)}" for key, text in fields.items() if text])


def _inline(text: str) -> str:
    """Text that can start no heading, tag or marker."""
    return " ".join(text.split()).replace("<", "&lt;")
