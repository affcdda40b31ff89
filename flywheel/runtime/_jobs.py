"""A job is a detached command."""

import math
import os
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

MARK = "FLYWHEEL_ATTEMPT"
"""Holds the job's stem in every process of a job, which is how they are found."""

TETHER = "FLYWHEEL_TETHER"
"""Names the flywheel process that a job should not outlive."""

# The job's parent, and the leader of its session. Its stdout is the status file. It enforces the
# ceiling itself, so that the ceiling holds with no supervisor alive, and it outlasts a TERM to
# the group, so that the command's exit status is still recorded. If a full disk takes no pid,
# it runs nothing: an empty status file must mean that the job is safe to start.
_WRAPPER = """\
input=$1 output=$2 errors=$3 status=$4 ceiling=$5; shift 5
echo "pid $$" || exit
if [ "$ceiling" != 0 ]; then (
  exec >/dev/null; sleep "$ceiling" || exit
  echo expired >>"$status"; trap '' TERM; kill -s TERM 0; sleep 5; kill -s KILL 0
) & fi
trap : TERM
(exec "$@" <"$input" >>"$output" 2>>"$errors")
echo "exit $?"
kill -s TERM 0
"""


class Environment(Struct, frozen=True, omit_defaults=True):
    """How a job's environment differs from its host's. It is stored, so it holds no secrets."""

    set: dict[str, str] = {}
    defaults: dict[str, str] = {}
    unset: tuple[str, ...] = ()
    path_first: tuple[str, ...] = ()
    path_without: tuple[str, ...] = ()

    def __or__(self, other: "Environment") -> "Environment":
        return Environment(
            self.set | other.set,
            self.defaults | other.defaults,
            self.unset + other.unset,
            other.path_first + self.path_first,
            self.path_without + other.path_without,
        )

    def applied_to(self, inherited: Mapping[str, str]) -> dict[str, str]:
        env = {**self.defaults, **inherited}
        for name in self.unset:
            env.pop(name, None)
        path = env.get("PATH", os.defpath).split(os.pathsep)
        kept = (folder for folder in path if folder not in self.path_without)
        return env | {"PATH": os.pathsep.join((*self.path_first, *kept))} | self.set


class Job(Struct, frozen=True, kw_only=True):
    stem: str  # names the job; its status file is this path plus a suffix
    argv: tuple[str, ...]
    cwd: str
    environment: Environment
    output: str
    errors: str
    input: str = os.devnull
    ceiling: float = 0  # seconds; 0 is none
    tethered: bool = False  # of no use once the process that started it is dead

    @property
    def status_file(self) -> str:
        return f"{self.stem}.status"

    @property
    def wrapped(self) -> list[str]:
        """The command line that runs the job. Its stdout must append to `status_file`."""
        files = (self.input, self.output, self.errors, self.status_file)
        ceiling = str(math.ceil(self.ceiling))
        return ["/bin/sh", "-c", _WRAPPER, "flywheel", *files, ceiling, *self.argv]


class Status(NamedTuple):
    """A job that has started, is not alive and has no `rc` died with its machine or its wrapper."""

    started: bool
    alive: bool
    rc: int | None = None
    expired: bool = False

    @classmethod
    def parse(cls, text: str, *, wrapper_alive: bool) -> "Status":
        facts = {key: value for key, _, value in (x.partition(" ") for x in text.splitlines())}
        rc = int(facts["exit"]) if facts.get("exit", "").isdecimal() else None
        return cls(
            started=wrapper_alive or bool(facts),
            alive=wrapper_alive and rc is None,
            rc=rc,
            expired="expired" in facts,
        )
