"""Rules that span several keys."""

import re
from collections.abc import Iterator

from msgspec.structs import asdict

from flywheel.config._schema import Config, Host, Role, Staffing, Worker
from flywheel.config._values import hint

Conflicts = Iterator[tuple[str, str]]  # the key to change, and what is wrong with it


def conflicts(config: Config) -> Conflicts:
    """What makes `config` unusable. An empty required value has been reported already."""
    panel = config.review.panel
    yield from _repeats("workers[{}].name", [worker.name for worker in config.workers])
    yield from _repeats("lines[{}].name", [line.name for line in config.lines])
    yield from _repeats("hosts[{}].name", [host.name for host in config.hosts])
    yield from _repeats("review.panel[{}].persona", [member.persona for member in panel])
    yield from _strangers("lines[{}].worker", [line.worker for line in config.lines], config)
    yield from _strangers("review.panel[{}].worker", [member.worker for member in panel], config)
    for index, worker in enumerate(config.workers):
        yield from _worker(f"workers[{index}]", worker)
    for index, host in enumerate(config.hosts):
        yield from _host(f"hosts[{index}]", host)
    yield from _staffing(config.staffing)
    if config.lease.ttl <= config.lease.renew_interval:
        yield "lease.ttl", f"must be longer than renew_interval ({config.lease.renew_interval})"


def advice(config: Config) -> list[str]:
    """What `config validate` objects to in a config that loads."""
    found = []
    essential = [f"Bash(git {verb}:*)" for verb in ("commit", "push", "reset")]
    for worker in config.workers:
        if missing := [pattern for pattern in essential if pattern not in worker.denied_tools]:
            found.append(
                f"workers.{worker.name}.disallowed_tools: replaces the default list, so the "
                f"worker may write to git; add {', '.join(missing)}"
            )
    try:
        re.compile(config.lint.full_suite)
    except re.error as error:
        found.append(f"lint.full_suite: is not a regular expression: {error}")
    return found


def _repeats(key: str, names: list[str]) -> Conflicts:
    for index, name in enumerate(names):
        if name and name in names[:index]:
            yield key.format(index), f'"{name}" is used twice'


def _strangers(key: str, names: list[str], config: Config) -> Conflicts:
    known = [worker.name for worker in config.workers if worker.name]
    for index, name in enumerate(names):
        if name and name not in known:
            yield key.format(index), f'no worker is named "{name}"; {hint(name, known)}'


def _worker(key: str, worker: Worker) -> Conflicts:
    if worker.adapter == "command" and not worker.command:
        yield f"{key}.command", 'is required by the adapter "command", as in ["./agent.sh"]'
    if worker.command and not worker.command[0].strip():
        yield f"{key}.command[0]", "must name a program"
    if worker.adapter not in ("", "claude"):
        for name in ("permission_mode", "max_turns"):
            if getattr(worker, name):
                yield f"{key}.{name}", f"is for claude workers only, not {worker.adapter}"
    for index, fallback in enumerate(worker.fallbacks):
        if fallback.model and fallback.model == worker.model:
            yield f"{key}.fallbacks[{index}].model", "must differ from the worker's own model"


def _host(key: str, host: Host) -> Conflicts:
    if host.ssh and host.dask:
        yield key, 'has both "ssh" and "dask"; make them two hosts'
    elif host.name == "local" and (host.ssh or host.dask):
        yield f"{key}.name", '"local" means this machine; give a remote host another name'
    elif host.name not in ("", "local") and not (host.ssh or host.dask):
        yield key, 'needs "ssh" or "dask", or the name "local" for this machine'


def _staffing(staffing: Staffing) -> Conflicts:
    others: dict[str, Role] = asdict(staffing)
    auditor = others.pop("auditor")
    for name, role in others.items():
        if role.independence:
            yield f"staffing.{name}.independence", "is for the auditor only"
        if role.session and role.session == auditor.session:
            yield "staffing.auditor.session", f"must differ from the {name}'s"
        if role.session and role.session == staffing.reviewer.session and name != "reviewer":
            yield "staffing.reviewer.session", f"must differ from the {name}'s"
        same_agent = role.model and (role.adapter, role.model) == (auditor.adapter, auditor.model)
        if same_agent and not auditor.independence:
            yield (
                "staffing.auditor.model",
                f'is the {name}\'s too; choose another, or set independence to "session"',
            )
