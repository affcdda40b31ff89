"""Read, change or check .flywheel/config.json.

Example:
  flywheel config set workers.default.max_parallel 8
"""

import argparse

from flywheel.cli._output import complain, show, show_json
from flywheel.errors import UsageError

GROUP = "Operate"

_OPERANDS = {"get": ["KEY"], "set": ["KEY", "VALUE"], "show": [], "validate": []}


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=_OPERANDS)
    parser.add_argument("operands", nargs="*", metavar="KEY [VALUE]", help="keys are dotted")
    parser.add_argument("--json", action="store_true", help="print a value as a JSON string")


def run(args: argparse.Namespace) -> int:
    from flywheel import config
    from flywheel.paths import Paths

    if len(args.operands) != len(wanted := _OPERANDS[args.action]):
        usage = " ".join(("flywheel config", args.action, *wanted))
        raise UsageError("wrong number of arguments", fix=usage)
    path = Paths.find(args.dir).config
    match args.action:
        case "get":
            (show_json if args.json else show)(config.get(config.load(path), args.operands[0]))
        case "set":
            config.set_key(path, *args.operands)
        case "show":
            show_json(config.show(config.load(path)))
        case "validate":
            if advice := config.advice(config.load(path)):
                complain("\n".join(advice))
                return 1
            show("config ok")
    return 0
