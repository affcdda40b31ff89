"""Land a passed unit through a pull request on GitHub.

It puts the unit on the remote's integration branch, runs the gates there, pushes, opens the pull
request, waits for its checks and squash-merges it. However it ends, the same command continues.

Example:
  flywheel ship parser
"""

import argparse

from flywheel.cli._output import show_json
from flywheel.cli._session import in_factory
from flywheel.cli._shipping import shipping_arguments, shipping_options

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--integration", default="", metavar="BRANCH", help="default: the integration branch")
    add("--workdir", metavar="DIR", help="the unit's tree, if not where it last ran")
    add("--message", default="", help="of the commit that is pushed (default: TASK ship)")
    add("--title", default="", help="of the pull request (default: the brief's)")
    add("--body-file", metavar="FILE", help="the pull request's description")
    add("--no-merge", action="store_true", help="stop once the checks have passed")
    shipping_arguments(add)
    add("--no-signature", action="store_true", help="leave out the Shipped-by trailer and footer")
    add("--allow-untriaged", default="", metavar="REASON", help="land over untriaged signals")
    add("--json", action="store_true", help="print the steps as JSON")


def run(args: argparse.Namespace) -> int:
    from dataclasses import replace
    from pathlib import Path

    from flywheel.factory.briefs import read_brief
    from flywheel.factory.shipping.ship import ship
    from flywheel.files import text_of

    options = replace(
        shipping_options(args),
        integration=args.integration,
        message=args.message,
        title=args.title,
        workdir=Path(args.dir, args.workdir) if args.workdir else None,
        body=text_of(read_brief(Path(args.dir, args.body_file))) if args.body_file else "",
        merge=not args.no_merge,
        signature=not args.no_signature,
    )
    reason = args.allow_untriaged.strip()
    steps = in_factory(
        args, lambda factory: ship(factory, args.task, options, allow_untriaged=reason)
    )
    if args.json:
        fields = ("step", "result", "commit", "note")
        rows = [{name: getattr(event, name) for name in fields} for event in steps]
        show_json({"task": args.task, "steps": rows})
    return 0
