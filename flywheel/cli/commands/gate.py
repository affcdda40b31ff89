"""Say whether the lead may stop: exits 6 while a unit or a signal waits for a verdict.

Example:
  flywheel gate --json
"""

import argparse
import os

from flywheel.cli._output import show_result
from flywheel.errors import Exit

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.protocol.learnings import blocking_signals, uninspected
    from flywheel.runtime import MARK

    paths = Paths.find(args.dir)
    tasks, signals = [], []
    if not os.environ.get(MARK, "").startswith(f"{paths.runs}/"):  # a worker owes neither
        state = Reader(paths.home).state
        tasks, signals = uninspected(state), blocking_signals(state)
    lines = [f"{t} is not inspected: flywheel inspect {t} --verdict VERDICT" for t in tasks]
    lines += (
        f"{s.task} has an untriaged signal: flywheel feedback add --task {s.task}"
        f" --signals {s.signal} ..."
        for s in signals
    )
    document = {"ok": not lines, "uninspected": tasks, "untriaged": signals}
    show_result(args, document, "\n".join(lines) or "nothing waits for a verdict")
    return Exit.REFUSED if lines else Exit.OK
