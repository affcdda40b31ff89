"""Answer one of the hooks that `init --hooks` and `init --git-hooks` install.

Example:
  flywheel hook commit-msg .git/COMMIT_EDITMSG
"""

import argparse
import json
import re
import sys
from pathlib import Path

from flywheel.cli._output import show_json
from flywheel.cli._session import in_factory
from flywheel.errors import FlywheelError

GROUP = "Other"

_AGENTS = ("claude", "opencode")  # our plugin for opencode speaks as claude does
_KINDS = {"SessionStart": "session_start", "SessionEnd": "session_end"}
_RUNS_FLYWHEEL = re.compile(r"(?:^|[;&|(])[ \t]*(?:[\w./~-]*/)?flywheel(?:\s|$)", re.MULTILINE)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=(*_AGENTS, "commit-msg", "pre-push"))
    parser.add_argument("file", nargs="?", type=Path, help="the hook's input (default: stdin)")
    parser.set_defaults(no_state=True)


def run(args: argparse.Namespace) -> int:
    data = args.file.read_bytes() if args.file else sys.stdin.buffer.read()
    if args.name in _AGENTS:
        _session(args, data)
        return 0

    import anyio

    from flywheel.factory.hooks.git import check_message, check_push

    if args.name == "commit-msg":
        anyio.run(check_message, Path(args.dir), data)
    else:
        anyio.run(check_push, Path(args.dir), data.decode(errors="replace"))
    return 0


def _session(args: argparse.Namespace, data: bytes) -> None:
    try:
        call = json.loads(data)
        name, session = call["hook_event_name"], call["session_id"]
        command = call.get("tool_input", {}).get("command", "")
        kind = "session_command" if _RUNS_FLYWHEEL.search(command) else _KINDS.get(name)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FlywheelError(
            f"the input is not {args.name}'s", fix=f"let {args.name} run this"
        ) from error
    if kind and call.get("source") != "compact":
        from flywheel.ledger import Event

        event = Event(kind=kind, session=session, note=command)
        in_factory(args, lambda factory: factory.record(event))
    elif name == "Stop" and not call.get("stop_hook_active"):  # once, or it could never stop
        from flywheel.ledger import Reader
        from flywheel.paths import Paths
        from flywheel.protocol.learnings import blocking_signals, uninspected

        state = Reader(Paths.find(args.dir).home).state
        if uninspected(state) or blocking_signals(state):
            reason = "Units or signals wait for your verdict; `flywheel gate` lists them."
            show_json({"decision": "block", "reason": reason})
