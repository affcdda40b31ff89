"""`flywheel brief --from-issue`: a brief whose header is the lead's, and whose text an issue's."""

from collections.abc import Sequence
from typing import NamedTuple

from flywheel import files
from flywheel.errors import FlywheelError, UsageError
from flywheel.factory.context import Factory
from flywheel.factory.log import replan_warnings
from flywheel.factory.plan import Brief, id_problem, lint_problems, plan_briefs
from flywheel.ledger import Header
from flywheel.protocol.brief import entries, is_none, render_header
from flywheel.repo import Gh
from flywheel.repo.github import Issue, read_issue

_GO_GATE = "go build ./... && go vet ./... && go test ./..."


class Order(NamedTuple):
    """`owns` and `needs` are comma lists, as in a header."""

    task: str
    issue: int
    owns: str
    needs: str = ""
    gates: Sequence[str] = ()
    kind: str = ""
    repo: str = ""


async def brief_from_issue(
    factory: Factory, order: Order, *, force: bool = False, and_plan: bool = True
) -> str:
    """Write the brief, unless lint finds a problem in it, and return its path."""
    if problem := id_problem(order.task):
        raise UsageError(problem, fix="choose another id")
    path = factory.paths.briefs / f"{order.task}.txt"
    name = factory.paths.relative(path)
    if path.exists() and not force:
        raise FlywheelError(f"{name} exists", fix="choose another id, or replace it with --force")
    header = _header(factory, order)
    issue = await read_issue(Gh(factory.paths.root), order.issue, order.repo)
    data = f"{header}\n{_task(issue)}".encode()
    brief = Brief(order.task, path, data, name, issue=issue.number, issue_url=issue.url)
    if and_plan:
        for warning in await replan_warnings(factory, brief.task):
            factory.warn(warning)
        await plan_briefs(factory, [brief])
    elif problems := await lint_problems(factory, [brief]):
        raise FlywheelError(
            "\n  ".join(("no brief was written:", *problems)), fix="correct the flags"
        )
    else:
        files.replace(path, data)
    return name


def _header(factory: Factory, order: Order) -> str:
    gates = tuple(filter(None, map(str.strip, order.gates)))
    if not gates and not factory.config.review.group_gates:
        if not (factory.paths.root / "go.mod").exists():
            raise UsageError("the project has no gate for this unit", fix="give --gate COMMAND")
        gates = (_GO_GATE,)
    if not order.owns.isprintable():
        raise UsageError(f"--owns {order.owns!r} is not one line", fix="separate paths by commas")
    needs = tuple(dict.fromkeys(need for need, _ in entries(order.needs) if not is_none(need)))
    rest = Header(needs=needs, needs_declared=True, gates=gates, kind=order.kind.lower())
    return f"owns: {order.owns}\n{render_header(rest)}"  # as typed, to keep notes like `(new)`


def _task(issue: Issue) -> str:
    """Anybody can write an issue, so none of its text starts a line."""
    title = " ".join(_printable(issue.title).split())
    lines = (issue.body or "").strip().splitlines() or ["(The issue has no text.)"]
    quoted = "\n".join(f"> {_printable(line)}".rstrip() for line in lines)
    return (
        f"# TASK: {title} (issue #{issue.number})\n\n"
        f"Issue: {_printable(issue.url)}\n\n"
        f"## Why (from the issue)\n\n{quoted}\n\n"
        "## Checks\n\nRun the gates before you finish, and change only the paths that you own.\n"
    )


def _printable(line: str) -> str:
    return "".join(c if c.isprintable() or c == "\t" else " " for c in line)
