"""Say how well the work goes: first-pass rate, cost, review findings, models and times.

Example:
  flywheel stats --by model --kind
  flywheel stats --metrics --window 7d
"""

import argparse
import time

from flywheel.cli._output import show_view

GROUP = "Watch"

_DAYS = {"24h": 1, "7d": 7, "30d": 30}


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--by", choices=("model",), help="score every adapter, model and variant")
    add("--kind", action="store_true", help="score them for each kind of task too")
    add("--metrics", action="store_true", help="add throughput and times")
    add("--window", choices=_DAYS, help="of those metrics (default: 24h)")
    add("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel import config
    from flywheel.ledger import SECOND, Reader
    from flywheel.paths import Paths
    from flywheel.views.stats import stats, stats_lines

    paths = Paths.find(args.dir)
    state, now = Reader(paths.home).state, time.time_ns()
    start = now - _DAYS[args.window or "24h"] * 86400 * SECOND
    figures = stats(
        state,
        config.load(paths.config).baseline,
        by_model=bool(args.by),
        by_kind=args.kind,
        window=(start, now) if args.metrics or args.window else None,
    )
    show_view(args, figures, stats_lines)
    return 0
