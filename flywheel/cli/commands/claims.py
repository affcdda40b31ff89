"""List who has claimed which task.

Example:
  flywheel claims --json
"""

import argparse

from flywheel.cli._output import show, show_json, warn

GROUP = "Plan"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print them as JSON")


def run(args: argparse.Namespace) -> int:
    from msgspec.structs import asdict

    from flywheel.factory.advisory import claims
    from flywheel.paths import Paths

    found = claims(Paths.find(args.dir), warn)
    if args.json:
        show_json([asdict(claim) | {"live": claim.is_live} for claim in found])
        return 0
    for claim in found:
        state = "live until" if claim.is_live else "expired at"
        show(f"{claim.task}  {claim.session}  {state} {claim.expires_at}  {claim.note}".rstrip())
    if not found:
        show("no claims")
    return 0
