"""Write the whole ledger as one HTML page: what landed, what needs you and what it cost.

The page holds all that it shows, so it can be mailed or kept as it is.

Example:
  flywheel report --out night.html
"""

import argparse

from flywheel.cli._output import show_result

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="FILE", help="- is standard output (default: .flywheel/cache/report.html)")
    add("--json", action="store_true", help="print where the page is as JSON")


def run(args: argparse.Namespace) -> int:
    import sys
    import time
    from pathlib import Path

    from flywheel import files
    from flywheel.errors import UsageError
    from flywheel.paths import Paths
    from flywheel.views.report import report

    paths = Paths.find(args.dir)
    out = Path(args.out or paths.cache / "report.html").resolve()
    if out.exists() and not out.is_file() and args.out != "-":
        raise UsageError(f"{args.out} is not a file", fix="name a file, or - for standard output")
    page = report(paths, time.time_ns()).encode(errors="replace")
    if args.out == "-":
        sys.stdout.buffer.write(page)
        return 0
    files.replace(out, page, mode=0o600)  # it quotes agents, as their run files do
    show_result(args, {"path": str(out), "url": out.as_uri()}, f"Open {out.as_uri()}")
    return 0
