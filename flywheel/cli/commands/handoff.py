"""Leave a summary for the next lead in flywheel.md: what runs, what is stuck and what is next.

Example:
  flywheel handoff --stdout
"""

import argparse
import time

from flywheel.cli._output import show, show_json

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--stdout", action="store_true", help="print it, and write nothing")
    add("--json", action="store_true", help="print it as JSON, and write nothing")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import SECOND, Reader, format_ts
    from flywheel.paths import Paths
    from flywheel.views.digest import digest, digest_document, digest_markdown, write_handoff

    paths, now = Paths.find(args.dir), time.time_ns()
    state = Reader(paths.home).state
    sections = digest(paths, state, now)
    markdown = digest_markdown(f"Handoff at {format_ts(now - now % SECOND)}", state, sections)
    if args.json:
        show_json(digest_document(state, sections))
    elif args.stdout:
        show(markdown)
    else:
        write_handoff(paths, markdown)
        show(f"wrote the handoff to {paths.board}")
    return 0
