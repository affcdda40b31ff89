"""Land a passed unit through a pull request on GitHub.

It puts the unit on the remote's integration branch, runs the gates there, pushes, opens the pull
request, waits for its checks and squash-merges it. However it ends, the same command continues.

Example:
  flywheel ship parser
"""

import argparse

from flywheel.cli._output import show_json
from flywheel.cli._parsing import at_least, duration
from flywheel.cli._session import in_factory
from flywheel.errors import UsageError

GROUP = "Measure and land"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task")
    add("--integration", metavar="BRANCH", help="default: integration.branch, main or master")
    add("--remote", metavar="NAME", help="default: origin")
    add("--repo", metavar="OWNER/REPO", help="default: read from the remote's URL")
    add("--workdir", metavar="DIR", help="the unit's tree, if not where it last ran")
    add("--message", help="of the commit that is pushed (default: TASK ship)")
    add("--title", help="of the pull request (default: the brief's)")
    add("--body-file", metavar="FILE", help="the pull request's description")
    add("--no-merge", action="store_true", help="stop once the checks have passed")
    add("--ci-timeout", type=duration, metavar="DUR", help="for the checks (default: 45m)")
    add("--poll", type=duration, metavar="DUR", help="between looks at them (default: 30s)")
    add("--ignore-check", action="append", default=[], metavar="NAME", help="may be repeated")
    add("--requeue", type=at_least(0), metavar="N", help="restarts if the base moves (default: 2)")
    add("--no-signature", action="store_true", help="leave out the Shipped-by trailer and footer")
    add("--allow-untriaged", default="", metavar="REASON", help="land over untriaged signals")
    add("--json", action="store_true", help="print the steps as JSON")


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    from flywheel.factory.briefs import read_brief
    from flywheel.factory.shipping.options import ShipOptions
    from flywheel.factory.shipping.ship import ship
    from flywheel.files import text_of

    if args.poll is not None and args.poll <= 0:
        raise UsageError("--poll must be longer than 0s", fix="try --poll 10s")
    same_name = "integration remote repo message title ci_timeout poll requeue".split()
    options = ShipOptions(
        **{name: vars(args)[name] for name in same_name if vars(args)[name] is not None},
        workdir=str(Path(args.dir, args.workdir).resolve()) if args.workdir else "",
        body=text_of(read_brief(Path(args.dir, args.body_file))) if args.body_file else "",
        merge=not args.no_merge,
        ignore_checks=tuple(args.ignore_check),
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
