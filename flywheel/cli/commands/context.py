"""Print what an agent or a person who joins must know, as Markdown.

Roles: lead (everything), planner, foreman, inspector, reviewer, auditor, steward, worker.

Example:
  flywheel context --role inspector --learnings 10
"""

import argparse
import time

from flywheel.cli._flags import at_least
from flywheel.cli._output import show, show_json
from flywheel.errors import UsageError

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--role", default="lead", help="only what this role has use for (default: lead)")
    add("--learnings", type=at_least(0), default=5, metavar="N", help="the newest N (default: 5)")
    add("--json", action="store_true", help="print it as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.views.digest import ROLES, digest, digest_document, digest_markdown

    if args.role not in ROLES:
        raise UsageError(f"unknown role {args.role!r}", fix=f"use one of: {', '.join(ROLES)}")
    paths = Paths.find(args.dir)
    state = Reader(paths.home).state
    sections = digest(paths, state, time.time_ns(), role=args.role, most_learnings=args.learnings)
    if args.json:
        show_json(digest_document(state, sections))
    else:
        show(digest_markdown(f"Context for the {args.role}", state, sections))
    return 0
