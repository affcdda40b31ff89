"""Record that a run elsewhere, such as CI, passed every gate of a unit on a commit.

Then inspect that commit with `flywheel inspect --commit`.

Example:
  flywheel attest parser --commit 3f2a91c --evidence https://ci.example/runs/7 --session lead-1
"""

import argparse

from flywheel.cli._output import show_result
from flywheel.cli._session import in_factory, required_session
from flywheel.errors import UsageError

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--commit", required=True, help="the commit that the run measured")
    add("--evidence", required=True, help="the run's URL or other reference")
    add("--session", default="", help="who you are (default: $FLYWHEEL_SESSION)")
    add("--json", action="store_true", help="print the readings as JSON")


def run(args: argparse.Namespace) -> int:
    from flywheel.factory.gauges.attest import attest

    session = required_session(args, "an attestation")
    if not (args.commit and args.evidence.strip()):
        raise UsageError("--commit or --evidence is empty", fix="name the commit and the run")
    readings = in_factory(
        args,
        lambda factory: attest(
            factory, args.task, commit=args.commit, evidence=args.evidence, session=session
        ),
    )
    text = f"{args.task} attested: {len(readings) - 1} gate(s) on {readings[-1].commit[:7]}"
    show_result(args, readings, text)
    return 0
