"""All that was decided at dispatch, kept beside the run file, so any process can see it through."""

import os
from pathlib import Path

import msgspec

from flywheel import config as configuration
from flywheel import files, streams
from flywheel.factory.attempts.checks import money_left, program_of
from flywheel.factory.attempts.draft import Draft
from flywheel.factory.attempts.git_guard import guarded
from flywheel.factory.attempts.git_writes import GitState
from flywheel.factory.attempts.sessions import carried_plan, spent_by
from flywheel.factory.context import Factory
from flywheel.factory.trees.environment import environment
from flywheel.factory.trees.pool import Site
from flywheel.factory.trees.variables import pip_fence
from flywheel.paths import Paths
from flywheel.runtime import Environment, Job, Limits


class Manifest(msgspec.Struct, frozen=True):
    job: Job
    context: streams.Context
    limits: Limits
    before: str  # the tree's contents at dispatch
    git: GitState


def load_manifest(paths: Paths, task: str, attempt: str) -> Manifest | None:
    """None if the attempt was dispatched by another tool or in another clone."""
    try:
        return msgspec.json.decode(paths.run(task, attempt, ".json").read_bytes(), type=Manifest)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def write_manifest(
    factory: Factory, draft: Draft, site: Site, *, base: str, before: str, git: GitState
) -> None:
    """Write the manifest, the agent's input, and any file that its command line names."""
    config, worker, request = factory.config, draft.worker, draft.request
    stem = factory.paths.run(draft.task, draft.attempt)
    budget = money_left(factory, draft)
    adapter, history = streams.adapter(worker.adapter), factory.history(draft.task)
    command = adapter.command(
        streams.Launch(
            task=draft.task,
            attempt=draft.attempt,
            workdir=str(site.path),
            model=draft.model,
            variant=worker.variant,
            session=draft.session,
            permission_mode=worker.permission_mode,
            max_turns=config.max_turns(worker),
            budget_usd=budget,
            allowed_tools=worker.permitted_tools,
            denied_tools=worker.denied_tools,
            denied_commands=config.worker_policy.deny,
            mcp=worker.mcp,
            shell_timeout=float(config.limits.shell_timeout),
            stem=str(stem),
            root=str(factory.paths.root),
            recording=str(factory.paths.root / worker.model),
            settings=_settings(adapter),
        )
    )
    tools = environment(factory, site, draft.task, base)
    manifest = Manifest(
        job=Job(
            stem=str(stem),
            argv=(*program_of(factory, worker), *command.args),
            cwd=str(site.path),
            environment=tools
            | pip_fence(factory.paths.root, site.path, tools)
            | guarded(factory, stem)
            | Environment(set=command.env, defaults=command.env_defaults),
            input=f"{stem}.in",
            output=f"{stem}.jsonl",
            errors=f"{stem}.err",
            ceiling=float(config.limits.attempt_timeout),
        ),
        context=streams.Context(
            task=draft.task,
            attempt=draft.attempt,
            adapter=worker.adapter,
            model=draft.model,
            workdir=str(site.path),
            gates=draft.header.gates,
            denied=command.denied,
            session=draft.session,
            checked_in=bool(carried_plan(history, draft.session, draft.attempt)),
            spent_before=spent_by(history, draft.session),
        ),
        limits=Limits(
            start=_start_timeout(factory, draft),
            stall=float(request.stall_timeout or worker.stall_timeout),
            linger=float(config.limits.linger),
            output_bytes=config.limits.run_file_bytes,
            cost=budget,
        ),
        before=before,
        git=git,
    )
    message = streams.lead_message(resume=bool(draft.session), increment=request.increment)
    lead = f"{command.preamble}{message}\n"
    contents: dict[str, str | bytes] = {
        **command.files,
        manifest.job.input: lead.encode() + draft.prompt,
        f"{stem}.json": msgspec.json.encode(manifest),
    }
    # A ledger that was rewound gives out an attempt's number again; its old files must not count.
    for suffix in (".status", ".stop", ".jsonl", ".err"):
        factory.paths.run(draft.task, draft.attempt, suffix).unlink(missing_ok=True)
    for path, data in contents.items():
        files.replace(factory.paths.root / path, data, mode=0o600)


def _settings(adapter: streams.Adapter) -> tuple[bytes, ...]:
    paths = (Path(path).expanduser() for path in adapter.settings(os.environ))
    return tuple(path.read_bytes() for path in paths if path.is_file())


def _start_timeout(factory: Factory, draft: Draft) -> float:
    """Unless the user chose a time, an agent that is mute until its model answers gets longer."""
    request, start = draft.request, factory.config.limits.start_timeout
    is_chosen = request.start_timeout or start != configuration.Limits().start_timeout
    if is_chosen or streams.adapter(draft.worker.adapter).greets:
        return float(request.start_timeout or start)
    return float(start + (request.stall_timeout or draft.worker.stall_timeout))
