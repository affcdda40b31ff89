"""`flywheel claim`, `release` and `claims`: leads telling each other who looks after a task.

These claims are advice. Nothing but another claim is refused over one.
"""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from flywheel import files
from flywheel.config import Duration
from flywheel.errors import FlywheelError, Refusal, UsageError
from flywheel.factory.context import Factory
from flywheel.ledger import format_ts, instant, is_id
from flywheel.paths import Paths


class Claim(msgspec.Struct, frozen=True, omit_defaults=True):
    task: str
    session: str
    claimed_at: str
    ttl: str | float
    expires_at: str
    note: str = ""

    @property
    def is_live(self) -> bool:
        return instant(self.expires_at) > time.time_ns()


async def claim(
    factory: Factory, task: str, *, ttl: float, note: str = "", force: bool = False
) -> Claim:
    """Take the task for `ttl` seconds. Its holder renews it by claiming again."""
    if not factory.session:
        raise UsageError("a claim belongs to a session", fix="add --session NAME")
    if ttl <= 0:
        raise UsageError("--ttl must be more than 0", fix="write it like 30m")
    async with factory.ledger.exclusive():
        path, now = _ours_to_change(factory, task, force), time.time_ns()
        until = format_ts(now + round(ttl * 1e9))
        taken = Claim(task, factory.session, format_ts(now), str(Duration(ttl)), until, note)
        files.replace(path, msgspec.json.format(msgspec.json.encode(taken)) + b"\n")
    return taken


async def release(factory: Factory, task: str, *, force: bool = False) -> bool:
    """False if nobody had claimed it."""
    async with factory.ledger.exclusive():
        path = _ours_to_change(factory, task, force)
        existed = path.exists()
        path.unlink(missing_ok=True)
    return existed


def claims(paths: Paths, warn: Callable[[str], None]) -> list[Claim]:
    found = []
    for path in sorted(_folder(paths).glob("*.json")):
        try:
            found.append(_read(path))
        except FlywheelError as error:
            warn(str(error))
    return [claim for claim in found if claim]


def _ours_to_change(factory: Factory, task: str, force: bool) -> Path:
    if not is_id(task):
        raise UsageError(f"{task!r} is not a task id", fix="see `flywheel status`")
    path = _folder(factory.paths) / f"{task}.json"
    held = None if force else _read(path)
    if held and held.is_live and held.session != factory.session:
        raise Refusal(
            "claim",
            f"{task} is claimed by {held.session} until {held.expires_at}",
            fix="ask them to release it, wait, or add --force",
        )
    return path


def _read(path: Path) -> Claim | None:
    try:
        return msgspec.json.decode(files.text_of(path.read_bytes()), type=Claim)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise FlywheelError(
            f"{path} is not a claim: {error}", fix=f"flywheel release {path.stem} --force"
        ) from error


def _folder(paths: Paths) -> Path:
    return paths.home / "claims"
