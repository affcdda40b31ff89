"""The flags that `ship` and a wave's `--ship` share."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from flywheel.cli._flags import at_least, duration, positive_duration

if TYPE_CHECKING:
    from flywheel.factory.shipping.options import ShipOptions

SHIPPING_FLAGS = ("remote", "repo", "ci_timeout", "poll", "ignore_check", "requeue")


def shipping_arguments(add: Callable[..., object]) -> None:
    add("--remote", metavar="NAME", help="default: origin")
    add("--repo", metavar="OWNER/REPO", help="default: read from the remote's URL")
    add("--ci-timeout", type=duration, metavar="DUR", help="for the checks (default: 45m)")
    add("--poll", type=positive_duration, metavar="DUR", help="between looks (default: 30s)")
    add("--ignore-check", action="append", metavar="NAME", help="may be repeated")
    add("--requeue", type=at_least(0), metavar="N", help="restarts if the base moves (default: 2)")


def shipping_options(args: argparse.Namespace) -> "ShipOptions":
    from flywheel.factory.shipping.options import ShipOptions

    given = {name: value for name in SHIPPING_FLAGS if (value := getattr(args, name)) is not None}
    ignored = tuple(given.pop("ignore_check", ()))
    return ShipOptions(**given, ignore_checks=ignored)
