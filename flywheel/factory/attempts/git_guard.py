"""Keeping a worker from writing git, and knowing what it tried.

The guard is a `git` that leads the worker's PATH. A shell can go round it, so every other git
that the worker starts is told to trace itself: that tells its writes from those of the user, of
flywheel and of other units, which share the repository.
"""

import os
import shlex
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from flywheel import files
from flywheel.factory.context import Factory
from flywheel.runtime import Environment

_REFUSED = ".refused"  # the guard's script knows this one too
_TRACE = ".git-trace"


def guarded(factory: Factory, stem: Path) -> Environment:
    """Put the guard in place for the job called `stem`, and return what the job must be given."""
    root = factory.trees.at(factory.paths.root).tree
    guard = factory.paths.runs / "@guard" / "git"
    settings = {"git": root.git.program, "repository": str(root.common_dir)}
    lines = (f"{name}={shlex.quote(value)}\n" for name, value in settings.items())
    whole = os.fsencode(f"#!/bin/sh\n{''.join(lines)}") + script()
    if not (os.access(guard, os.X_OK) and guard.read_bytes() == whole):
        files.replace(guard, whole, mode=0o700)

    Path(f"{stem}{_REFUSED}").unlink(missing_ok=True)
    # Made here so that it is private: it holds command lines.
    os.close(os.open(f"{stem}{_TRACE}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
    tracing = {"GIT_TRACE2_EVENT": f"{stem}{_TRACE}", "GIT_TRACE2_EVENT_BRIEF": "1"}
    return leading_path(str(guard.parent)) | Environment(set=tracing)


def leading_path(folder: str) -> Environment:
    return Environment(set={"FLYWHEEL_GIT_GUARD": folder}, path_first=(folder,))


@cache
def script() -> bytes:
    return Path(__file__).with_suffix(".sh").read_bytes()


def refused(stem: str) -> set[str]:
    """The verbs that the guard turned away."""
    try:
        return set(files.text_of(Path(stem + _REFUSED).read_bytes()).split())
    except FileNotFoundError:
        return set()


class _Traced(msgspec.Struct):
    event: str
    sid: str
    argv: list[str] = []
    worktree: str = ""
    name: str = ""


def unguarded(stem: str, trees: set[str]) -> set[str]:
    """The verbs that the job ran in one of `trees` without passing the guard, listings aside."""
    running: dict[str, dict[str, _Traced]] = defaultdict(dict)
    verbs = set()
    with suppress(FileNotFoundError), open(stem + _TRACE, errors="replace") as trace:
        for line in trace:
            with suppress(msgspec.DecodeError, KeyError):
                seen = msgspec.json.decode(line, type=_Traced)
                running[seen.sid].setdefault(seen.event, seen)
                if seen.event == "atexit":
                    call = running.pop(seen.sid)
                    verb = call["cmd_name"].name
                    if call["def_repo"].worktree in trees and not _lists(verb, call["start"].argv):
                        verbs.add(verb)
    return verbs


def _lists(verb: str, argv: list[str]) -> bool:
    if verb == "stash":
        return not {"list", "show"}.isdisjoint(argv)
    listing = {"-l", "--list", "--contains", "--merged", "--points-at", "--show-current"}
    return verb in ("tag", "branch") and (argv[-1] == verb or not listing.isdisjoint(argv))
