"""Declare an edit as your own, so that the owns check does not charge a unit with it.

The claim lapses when the file changes again.

Example:
  flywheel claim-edit --paths README.md,docs/usage.md --session lead-1
"""

import argparse
from pathlib import Path

from flywheel.cli._output import show_result
from flywheel.cli._session import in_factory, required_session
from flywheel.errors import UsageError

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--paths", required=True, action="append", help="files, separated by commas")
    add("--session", default="", help="who you are (default: $FLYWHEEL_SESSION)")
    add("--note", default="")
    add("--worktree", type=Path, metavar="DIR", help="the tree that holds them, if not the root")
    add("--json", action="store_true", help="print the claim as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.gauges.lead_edits import claim_edit

    session = required_session(args, "a claim")
    if not (paths := [path.strip() for path in ",".join(args.paths).split(",") if path.strip()]):
        raise UsageError("--paths names no file", fix="give the files that you changed")
    event = in_factory(
        args,
        lambda factory: claim_edit(
            factory, paths, session=session, note=args.note, worktree=args.worktree
        ),
    )
    show_result(args, event, f"claimed by {session}: {', '.join(event.owns)}")
    return 0
