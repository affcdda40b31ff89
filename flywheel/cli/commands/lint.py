"""Check a brief before an agent is paid to follow it.

Exits 1 if there is a problem, and 0 if there are only warnings.

Example:
  flywheel lint briefs/parser.txt --probe
"""

import argparse

from flywheel.cli._output import complain, show, show_json
from flywheel.cli._session import in_factory
from flywheel.errors import Exit, UsageError

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("brief", metavar="BRIEF")
    add("--probe", action="store_true", help="also run its gates on HEAD, in a clean tree")
    add("--task", default="", help="with --probe: record the results for this task")
    add("--json", action="store_true", help="print the findings as JSON")


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    import anyio

    from flywheel.cli._input import located
    from flywheel.factory.lint import lint_file, probe

    if args.task and not args.probe:
        raise UsageError("--task says whose probes to record", fix="add --probe")
    brief = located(args.brief, args.dir)
    findings = anyio.run(lint_file, Path(args.dir), brief)
    if args.probe:
        findings += in_factory(args, lambda factory: probe(factory, brief, args.task))
    is_fit = not any(finding.problem for finding in findings)
    if args.json:
        show_json({"ok": is_fit, "findings": [finding._asdict() for finding in findings]})
    else:
        for _, message, fix, problem in findings:
            complain(f"{'problem' if problem else 'warning'}: {message}\n  fix: {fix}")
        show(f"{args.brief}: {'ok' if is_fit else 'not fit to run'}")
    return Exit.OK if is_fit else Exit.ERROR
