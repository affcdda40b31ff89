"""Running a wave for a person: live on a terminal, and with a summary however it ends."""

import argparse
import sys
from collections.abc import Sequence

from flywheel.cli._output import progress, show_json
from flywheel.cli._session import Interrupted, in_factory
from flywheel.concurrency import task_group
from flywheel.errors import Exit
from flywheel.factory.context import Factory
from flywheel.factory.wave.options import Options, Tally
from flywheel.factory.wave.run import run_wave
from flywheel.protocol.forecast import Forecast
from flywheel.views.summary import summary, summary_document

_WORTH_KEEPING = ("landed", "sent", "waits", "stopped:")  # lines that stay above the live display


def wave(args: argparse.Namespace, tasks: Sequence[str] | None, options: Options) -> int:
    tally, as_json = Tally(), getattr(args, "json", False)

    async def verb(factory: Factory) -> None:
        async with task_group() as group:
            if sys.stdout.isatty() and not (as_json or options.dry_run):
                from rich.console import Console

                from flywheel.views.progress import show_progress

                factory.say = _milestones_only
                group.start_soon(show_progress, factory, tally, Console())
            await run_wave(factory, tasks, options, tally=tally)
            group.cancel_scope.cancel()

    try:
        in_factory(args, verb)
        code = tally.exit_code
    except Interrupted as interrupted:
        code = interrupted.exit_code
    if tally.forecast:
        return _show_forecast(tally.forecast, tally, as_json)
    if as_json:
        show_json(summary_document(tally))
    else:
        progress(f"\n{summary(tally)}" if tally.tasks else summary(tally))
    return code


def _show_forecast(forecast: Forecast, tally: Tally, as_json: bool) -> int:
    from flywheel.views.forecast import forecast_document, forecast_text

    if as_json:
        show_json(forecast_document(forecast, tally))
    else:
        progress(forecast_text(forecast, tally))
    unfit = [Exit.REFUSED for host in tally.hosts if not host.is_fit]
    return max((*unfit, *(end.code for end in tally.ends.values())), default=0)


def _milestones_only(line: str) -> None:
    if line.split()[1] in _WORTH_KEEPING or " FAIL " in line or line.startswith("checking"):
        progress(line)
