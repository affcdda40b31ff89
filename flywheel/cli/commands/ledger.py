"""Back the ledger up, with the briefs, prompts and evidence that it names.

To restore, put the copy's .flywheel folder in the place of the project's.

Example:
  flywheel ledger backup ../backups/monday
"""

import argparse

from flywheel.cli._output import show_result, warn

GROUP = "Ledger"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["backup"])
    parser.add_argument("path", metavar="PATH", help="a new or empty folder")
    parser.add_argument("--json", action="store_true", help="print the manifest as JSON")


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    from flywheel.ledger.backup import back_up
    from flywheel.paths import Paths

    backup = back_up(Paths.find(args.dir).home, Path(args.path))
    text = f"copied {len(backup.files)} files, {backup.chain['lines']} events, to {args.path}"
    show_result(args, backup, text)
    if backup.chain["break_line"]:
        warn("the ledger's chain is broken, in the copy too; see `flywheel verify --log`")
    return 0
