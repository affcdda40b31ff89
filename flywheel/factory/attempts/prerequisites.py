"""What a brief asks of the machine, checked before an agent is paid to find it missing."""

import os

from flywheel.errors import Refusal
from flywheel.factory import excerpts
from flywheel.factory.attempts.draft import Draft
from flywheel.factory.briefs import Checkout
from flywheel.factory.context import Factory
from flywheel.factory.trees.environment import run_in
from flywheel.ledger import Header
from flywheel.protocol.lint import gate_word_problem


def require_variables(task: str, header: Header) -> None:
    if missing := [name for name in header.needs_env if not os.environ.get(name)]:
        raise Refusal(
            "needs-env",
            f"{task} needs {', '.join(missing)}, which flywheel's environment has unset or empty",
            fix=f"export {' '.join(f'{name}=...' for name in missing)}",
        )


async def variables_are_set(factory: Factory, draft: Draft) -> None:
    require_variables(draft.task, draft.header)


async def gates_are_commands(factory: Factory, draft: Draft) -> None:
    config, header = factory.config, draft.header
    checkout = Checkout(draft.request.workdir or factory.paths.root, [])
    may_be_installed = bool(config.worktree.setup or header.needs_state or config.hosts)
    for gate in header.gates:
        if problem := gate_word_problem(
            gate, config, lambda word: may_be_installed or checkout.is_command(word)
        ):
            raise Refusal(
                "gate-command",
                f"gate `{gate}`: {problem}",
                fix="install it, correct the gate, or list its first word in lint.gate_commands",
            )


async def preflight_passes(factory: Factory, draft: Draft) -> None:
    task, paths = draft.task, factory.paths
    for command in draft.header.preflight:
        ran = await run_in(
            factory,
            factory.trees.at(paths.root),
            command,
            task=task,
            base=await factory.repo.require_commit(),
            log=paths.run(task, "preflight", ".log"),
            timeout=factory.config.limits.gate_timeout,
        )
        if not ran.ok:
            said = excerpts.head(ran.log).partition("\n")[0]
            raise Refusal(
                "preflight",
                f"preflight `{command}` failed ({ran.outcome})" + (f": {said}" if said else ""),
                fix=f"remove the cause (see {paths.relative(ran.log)}), then run this again",
            )
        factory.say(f"{task} preflight ok: {command}")
