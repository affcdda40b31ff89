"""Asking each model for one word, through its real agent and in an empty folder."""

import json
import re
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import urlopen

import anyio
from msgspec import Struct
from msgspec.structs import replace

from flywheel import streams
from flywheel.concurrency import task_group
from flywheel.config import Worker
from flywheel.errors import FlywheelError
from flywheel.factory.attempts.checks import require_agent
from flywheel.factory.attempts.draft import Request
from flywheel.factory.attempts.manifest import Supervised, launch_of, limits_of, write_job
from flywheel.factory.attempts.unrecorded import run_unrecorded
from flywheel.factory.context import Factory
from flywheel.factory.review.reviewers import read_only
from flywheel.ledger import Event, Tokens
from flywheel.protocol.phrases import flat
from flywheel.protocol.retries import login_refused
from flywheel.repo import REPOSITORY_VARIABLES, Git
from flywheel.runtime import Environment

_PROMPT = b"Reply with the one word OK. Use no tools.\n"
_DETAIL_LENGTH = 200
_LOCAL = "flywheel-local"  # the provider that `init --local` sets up
_LOCAL_PATIENCE = 5  # seconds
_CLASSES = {  # the first that fits
    "key limit": r"key limit|spend(?:ing)? limit",
    "credits": r"\b402\b|credit|insufficient.(?:funds|balance|quota)|billing",
    "consent required": r"consent|data policy",
    "auth missing": r"api.key|unauthori[sz]ed|authenticat|credentials",
}
_FIXES = {
    "key limit": "raise the key's limit with the provider",
    "credits": "add credit with the provider",
    "consent required": "accept the model's terms with the provider",
    "auth missing": "start the agent by hand and log in, or export its API key",
    "local endpoint down": "start the server, or: flywheel init --local MODEL --local-url URL",
    "model not pulled": "load the model into the server",
}


class Probe(Struct, frozen=True, kw_only=True):
    worker: str
    adapter: str
    model: str
    result: str = "ok"  # or one of the protocol's classes of failure
    detail: str = ""
    fix: str = ""
    cost: float = 0
    tokens: Tokens | None = None

    def __str__(self) -> str:
        detail, fix = self.detail and f" ({self.detail})", self.fix and f"\n  fix: {self.fix}"
        return f"{self.model}: {self.result}{detail}{fix}"

    def event(self) -> Event:
        note = f"flywheel doctor: {self.detail}" if self.detail else "flywheel doctor"
        return Event(kind="probed", model=self.model, reason=self.result, note=note)


async def probe_models(
    factory: Factory, name: str = "", *, timeout: float, record: bool = False
) -> list[Probe]:
    """Probe, all at once, every model that the worker `name` may use; by default every worker's."""
    if record:
        factory.require_lead("record a probe")
    workers: dict[object, Worker] = {}
    for worker in [factory.config.worker(name)] if name else factory.config.workers:
        for model in (
            worker.model,
            *(f.model for f in worker.fallbacks),
            *worker.routing.candidates,
        ):
            workers.setdefault(
                (worker.adapter, worker.command, model), replace(worker, model=model)
            )
    found: dict[object, Probe] = {}

    async def probe(key: object) -> None:
        found[key] = await _probe(factory, workers[key], timeout)

    async with task_group() as group:
        for key in workers:
            group.start_soon(probe, key)
    probes = [found[key] for key in workers]
    if record:
        await factory.record(*(probe.event() for probe in probes))
    return probes


async def _probe(factory: Factory, worker: Worker, timeout: float) -> Probe:
    def failed(result: str, detail: str, fix: str = "") -> Probe:
        detail = flat(factory.ledger.mask(detail))[:_DETAIL_LENGTH]
        return replace(probe, result=result, detail=detail, fix=fix or _FIXES.get(result, ""))

    probe = Probe(worker=worker.name, adapter=worker.adapter, model=worker.model)
    try:
        require_agent(factory, worker)
    except FlywheelError as error:
        return failed("error", error.problem, error.fix)
    if problem := await anyio.to_thread.run_sync(_local_problem, factory.paths.home, worker.model):
        return failed(*problem)
    with TemporaryDirectory(prefix="flywheel-doctor-") as scratch:
        ending = await _ask(factory, worker, Path(scratch).resolve(), timeout)
    probe = replace(probe, cost=ending.cost, tokens=ending.tokens)
    if ending.reason == "stop":
        return probe
    told = f"exit {ending.rc}: {ending.note}" if ending.reason == "start-failed" else ending.note
    is_error = ending.reason in ("error", "start-failed")
    return failed(classify(ending), told if is_error else f"no stop ({ending.reason}) {told}")


def classify(ending: Event) -> str:
    named = (name for name, words in _CLASSES.items() if re.search(words, ending.note, re.I))
    return "auth missing" if login_refused(ending) else next(named, "error")


async def _ask(factory: Factory, worker: Worker, scratch: Path, timeout: float) -> Event:
    """The `finished` event of a run that is no unit's, and leaves no file behind."""
    (workdir := scratch / "tree").mkdir()
    await Git(workdir).run("init", "-q")  # codex works only in a repository
    worker = read_only(factory.config, worker, ())
    launch = replace(launch_of(factory, worker, scratch / "probe", workdir), rules="")
    job, _ = write_job(factory, worker, launch, Environment(unset=REPOSITORY_VARIABLES), _PROMPT)
    run = Supervised(
        replace(job, ceiling=timeout, tethered=True),
        streams.Context(task="doctor", attempt="probe", adapter=worker.adapter, checked_in=True),
        limits_of(factory, worker, 0, Request(task="doctor")),
    )
    finished, _ = await run_unrecorded(factory, run, after_silence=False)
    return finished


def _local_problem(home: Path, model: str) -> tuple[str, str] | None:
    """Ask the user's own server first, as an agent would retry a dead one for minutes."""
    provider, _, name = model.partition("/")
    if provider != _LOCAL:
        return None
    # Where the file or the answer has another shape, the agent's own verdict will do.
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        settings = json.loads((home / "opencode-worker.json").read_bytes())
        url = settings["provider"][_LOCAL]["options"]["baseURL"].rstrip("/")
        try:
            with urlopen(f"{url}/models", timeout=_LOCAL_PATIENCE) as answer:
                served = {entry["id"] for entry in json.load(answer)["data"] or ()}
        except HTTPError as error:
            error.close()
            return None
        except (OSError, HTTPException) as error:
            return "local endpoint down", f"{url}: {error}"
        if served.isdisjoint((name, f"{name}:latest")):
            return "model not pulled", f"{url} has no {name}"
    return None
