"""Free disk: remove the trees that no unit holds, and the run files of landed units.

Units that have not landed keep everything, and so does a tree with uncommitted changes. Plans,
reports, prompts and gate logs stay. The next wave installs its dependencies afresh.

Example:
  flywheel clean --dry-run
"""

import argparse

from flywheel.cli._output import show, show_json
from flywheel.cli._session import in_factory

GROUP = "Operate"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.clean import clean

    done = in_factory(args, lambda factory: clean(factory, dry_run=args.dry_run))
    if args.json:
        show_json(done)
        return 0
    for tree, why in done.kept.items():
        show(f"kept {tree}: {why}")
    show(
        f"{'would remove' if args.dry_run else 'removed'} {len(done.trees)} tree(s) and"
        f" {done.run_files} run file(s) of {done.run_file_bytes / 2**20:.1f} MiB"
    )
    return 0
