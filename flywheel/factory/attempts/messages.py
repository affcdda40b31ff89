"""What flywheel tells an agent beside its brief, and when it sends a unit back."""

from collections.abc import Sequence
from textwrap import indent

from flywheel.config import Limits
from flywheel.factory.briefs import read_brief
from flywheel.factory.excerpts import tail
from flywheel.files import text_of
from flywheel.ledger import Event, Header
from flywheel.paths import Paths
from flywheel.protocol.history import History, dispatches
from flywheel.protocol.phrases import some
from flywheel.protocol.readings import CONFLICTED, NO_CHANGE, Readings, describe, outside

_TITLE = "# TASK: correct your work"
_LOG_LINES = 60


def to_continue(reason: str, limits: Limits) -> str:
    if reason == "abandoned-job":
        return (
            "# TASK: continue\n\n"
            "You stopped while a background job was running, and it was ended with your session."
            f" Run it again in the foreground, where a command may take {limits.shell_timeout},"
            " wait for its result, and finish the task.\n"
        )
    return (
        "# TASK: continue\n\n"
        f"You were cut off ({reason}). Your files are as you left them. Look at what is done,"
        " finish the task, and run its checks in the foreground.\n"
    )


def to_start_anew(paths: Paths, history: History) -> str:
    """For a new session, what was sent to one that the agent no longer knows."""
    unheard = dispatches(history)[-1]
    return (
        "An earlier session began this task, and its work is in your tree. It was last told:\n\n"
        + text_of(read_brief(paths.root / unheard.snapshot))
    )


def on_project_gates(gates: Sequence[str]) -> str:
    """For a brief that names no gate. They are told at dispatch, as the config may have changed."""
    checks = _quoted("\n".join(gates))
    return f"The project's gates will check your work. Run them before you finish:\n\n{checks}\n\n"


def to_fix(paths: Paths, header: Header, readings: Readings) -> str:
    parts = [_failure(paths, reading) for reading in readings.failed]
    if owns := readings.owns:
        if owns.reason == NO_CHANGE:
            parts.append("You changed none of the files that you own, so the task is not done.")
        if conflicted := [path for path in owns.outside if path.startswith(CONFLICTED)]:
            parts.append(_to_resolve(conflicted))
        if strays := [path for path in outside(owns) if not path.startswith(CONFLICTED)]:
            parts.append(
                "These changes cannot land. Put each file back as it was (`git show HEAD:PATH`"
                f" prints it), or delete it if it is new:\n\n{_quoted(some(strays, 50))}"
            )
    return _message(header, parts)


def to_reconcile(paths: Paths, header: Header, rebased: Event, failed: list[Event]) -> str:
    parts = ["Other work landed before yours, and your tree now holds both."]
    if rebased.paths:
        parts.append(_to_resolve(list(rebased.paths)))
    return _message(header, parts + [_failure(paths, reading) for reading in failed])


def _to_resolve(paths: list[str]) -> str:
    return (
        "Your work conflicts with what has landed in these files. Resolve each so that both"
        f" changes keep working, and leave no conflict marker:\n\n{_quoted(some(paths, 50))}\n\n"
        "A file that has no markers was deleted or moved by one side and changed by the other, so"
        " decide whether it stays; or it is binary, and your change to it must be made again."
        " A file whose name ends in `~` and a commit id needs a proper name."
    )


def _failure(paths: Paths, reading: Event) -> str:
    output = tail(paths.root / reading.path, _LOG_LINES) if reading.path else reading.note
    return (
        f"This check failed:\n\n{_quoted(f'{reading.command}  ({describe(reading)})')}\n\n"
        f"The end of its output:\n\n{_quoted(output or '(none)')}"
    )


def _message(header: Header, parts: list[str]) -> str:
    owns = ", ".join(header.owns) or "nothing"
    checks = _quoted("\n".join(header.gates))
    closing = (
        f"You may change only: {owns}\n\n## Checks\n\nRun these before you finish:\n\n{checks}"
    )
    return "\n\n".join((_TITLE, *parts, closing)) + "\n"


def _quoted(text: str) -> str:
    return indent(text, "    ")
