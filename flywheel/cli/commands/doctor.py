"""Check git and the config, and ask each model for one word. Exits 1 if anything fails.

Each probe is a real, tiny request. A good one that is recorded closes the model's breaker and
ends its pause.

Example:
  flywheel doctor --worker default --record
"""

import argparse
from typing import TYPE_CHECKING

from flywheel.cli._flags import positive_duration
from flywheel.cli._output import complain, show_result
from flywheel.cli._session import in_factory
from flywheel.errors import Exit

if TYPE_CHECKING:
    from flywheel.factory.context import Factory

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--worker", default="", help="probe only this worker's models")
    add("--record", action="store_true", help="write each result to the ledger")
    add(
        "--timeout",
        type=positive_duration,
        default=120,
        metavar="DUR",
        help="of a probe (default: 2m)",
    )
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.doctor.checks import run_checks
    from flywheel.factory.doctor.probes import probe_models

    async def examine(factory: "Factory") -> int:
        checks = await run_checks(factory)
        for check in () if args.json else checks:
            complain(str(check))
        probes = await probe_models(factory, args.worker, timeout=args.timeout, record=args.record)
        ok = all(c.level != "fail" for c in checks) and all(p.result == "ok" for p in probes)
        document = {"ok": ok, "checks": checks, "probes": probes}
        show_result(args, document, "\n".join(map(str, probes)))
        return Exit.OK if ok else Exit.ERROR

    return in_factory(args, examine)
