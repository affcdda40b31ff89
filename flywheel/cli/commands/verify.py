"""Check the ledger against the protocol's rules, and its hash chain.

Exits 6 on a failure, or 8 if every failure is inconclusive.

Example:
  flywheel verify --all --log
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from flywheel.cli._output import show, show_json
from flywheel.errors import Exit, UsageError

if TYPE_CHECKING:
    from flywheel.ledger import ChainReport

GROUP = "Ledger"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tasks", nargs="*", metavar="TASK")
    add("--all", action="store_true", help="every task in the ledger")
    add("--log", action="store_true", help="check the hash chain")
    add("--workdir", type=Path, metavar="DIR", help="a clone that holds the measured trees")
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.ledger import check_chain
    from flywheel.paths import Paths

    if not (args.tasks or args.all or args.log):
        raise UsageError("nothing to verify", fix="name tasks, or give --all or --log")
    if args.workdir and not args.workdir.is_dir():
        raise UsageError(f"{args.workdir} is not a directory", fix="check --workdir")
    paths = Paths.find(args.dir)
    chain = check_chain(paths.home) if args.log else None
    is_broken = chain is not None and not chain.intact
    items = []
    if (args.tasks or args.all) and not is_broken:  # rules mean nothing over a broken record
        from flywheel.factory.verify import verify

        items = verify(paths, None if args.all else args.tasks, workdir=args.workdir)
    failures = [item for item in items if not item.passes]

    if args.json:
        result = {"passed": not (failures or is_broken), "items": items}
        show_json(result | ({"log": chain.document()} if chain else {}))
    else:
        for item in items:
            word = "PASS" if item.passes else "INCONCLUSIVE" if item.inconclusive else "FAIL"
            show(f"{word} {item.task} {item.rule}: {item.reason}")
        if chain:
            show(_chain_text(chain))
    if is_broken or not all(item.inconclusive for item in failures):
        return Exit.REFUSED
    return Exit.INCONCLUSIVE if failures else Exit.OK


def _chain_text(chain: "ChainReport") -> str:
    notes = [f"torn line at {place}, never recorded" for place in chain.torn]
    notes += map(str, chain.acknowledged)
    verdict = f"FAIL log: {chain.broken}" if chain.broken else f"PASS log: {chain.lines} lines"
    return "; ".join((verdict, *notes)) + (f"\n  fix: {chain.broken.fix}" if chain.broken else "")
