"""List everything that one session did, be it a lead's, a reviewer's or an agent's.

Example:
  flywheel trace ada
"""

import argparse

from flywheel.cli._output import show, show_json

GROUP = "Watch"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="session")
    parser.add_argument("--json", action="store_true", help="print the events as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import Reader
    from flywheel.paths import Paths
    from flywheel.views.events import event_document, event_line, of_session

    events = of_session(Reader(Paths.find(args.dir).home).events(), args.name)
    if args.json:
        show_json([event_document(event) for event in events])
    else:
        show("\n".join(map(event_line, events)) or f"no event names the session {args.name!r}")
    return 0
