"""`flywheel lint`: what is wrong with a brief, and how its gates do before any work."""

import re
from contextlib import closing
from pathlib import Path

from flywheel import config as configuration
from flywheel import files
from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.briefs import Checkout, read_brief
from flywheel.factory.context import Factory
from flywheel.factory.landing.trial import Trials, landing_lock
from flywheel.factory.plan import id_problem
from flywheel.ledger import Event
from flywheel.paths import Paths
from flywheel.protocol.brief import parse_header
from flywheel.protocol.lint import Finding, lint
from flywheel.protocol.readings import describe, passed
from flywheel.repo import Repository

_CANNOT_START = (126, 127)  # what a shell says of a program that it cannot run, or find
_KILLED = -1
_LONGEST_REASON = 200


async def lint_file(directory: Path, brief: Path) -> list[Finding]:
    """Needs no ledger, and writes nothing."""
    data, findings = read_brief(brief), []
    try:
        paths = Paths.find(directory)
    except FlywheelError:
        if not directory.is_dir():
            raise
        paths = Paths(directory.resolve())
    try:
        config = configuration.load(paths.config)
    except FlywheelError as error:
        config = configuration.Config()
        message = f"the config is unreadable, so the defaults apply: {error.problem}"
        findings.append(Finding("config-unreadable", message, error.fix, problem=False))
    with closing(Repository(paths.root)) as repo:
        return lint(data, config, await Checkout.of(repo)) + findings


async def probe(factory: Factory, brief: Path, task: str = "") -> list[Finding]:
    """Run the brief's gates on HEAD, in a clean tree. With `task`, record how each did."""
    if task and (problem := id_problem(task)):
        raise FlywheelError(problem, fix="check --task")
    header = parse_header(read_brief(brief))
    gates = header.gates or factory.config.review.group_gates
    head = await factory.repo.require_commit()
    async with landing_lock(factory):
        taken = await Trials(factory).run(
            head, gates, base=head, headers=[header], stop_at_red=False
        )
    if taken and taken[0].gate == "setup":
        problem = f"{taken[0].reason}\n{taken[0].note}".strip()
        raise Refusal("setup", problem, fix="repair worktree.setup, then probe again")

    readings = {reading.command: reading for reading in taken}
    events, findings = [], []
    for number, command in enumerate(gates, 1):
        reading = readings[command]
        said = _first_line(factory.paths.root / reading.path) or reading.reason
        events.append(
            Event(
                task=task,
                kind="gate_probed",
                gate=str(number),
                command=command,
                rc=_KILLED if reading.rc is None else reading.rc,
                duration_ms=reading.duration_ms,
                reason=said,
                commit=head,
            )
        )
        if passed(reading):
            factory.say(f"gate {number} `{command}` passes on the base tree")
        else:
            findings.append(_red(f"gate {number} `{command}`", reading, said))
    if task and events:
        await factory.record(*events)
    return findings


def _red(gate: str, reading: Event, said: str) -> Finding:
    how = f"on the base tree ({describe(reading)}){': ' * bool(said)}{said}"
    if reading.rc in _CANNOT_START:
        fix = "correct the command, or have worktree.setup install it"
        return Finding("gate-cannot-start", f"{gate} cannot start {how}", fix, problem=True)
    fix = "nothing, if it is this unit's work that makes it pass"
    return Finding("gate-red-on-base", f"{gate} fails {how}", fix, problem=False)


def _first_line(log: Path) -> str:
    with log.open("rb") as file:
        text = files.text_of(file.read(1 << 16))
    return re.split(r"[\r\n]", text.strip())[0][:_LONGEST_REASON]
