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

_KINDS = {"SessionStart": "session_start", "SessionEnd": "session_end"}
_RUNS_FLYWHEEL = re.compile(r"(?:^|[;&|(])[ \t]*(?:[\w./~-]*/)?flywheel(?:\s|$)", re.MULTILINE)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=("claude", "commit-msg", "pre-push"))
    parser.add_argument("file", nargs="?", type=Path, help="the hook's input (default: stdin)")
    parser.set_defaults(no_state=True)


def run(args: argparse.Namespace) -> int:
    data = args.file.read_bytes() if args.file else sys.stdin.buffer.read()
    if args.name == "claude":
        _claude(args, data)
        return 0

    import anyio

    from flywheel.factory.hooks.git import check_message, check_push
    from flywheel.paths import Paths

    if args.name == "commit-msg":
        anyio.run(check_message, Path(args.dir), data)
    else:
        anyio.run(check_push, Paths.find(args.dir), data.decode(errors="replace"))
    return 0


def _claude(args: argparse.Namespace, data: bytes) -> None:
    try:
        call = json.loads(data)
        name, session = call["hook_event_name"], call["session_id"]
        command = call.get("tool_input", {}).get("command", "")
    except (ValueError, KeyError, TypeError) as error:
        raise FlywheelError("the input is not claude's", fix="let claude run this") from error
    kind = "session_command" if _RUNS_FLYWHEEL.search(command) else _KINDS.get(name)
    if kind and call.get("source") != "compact":
        from flywheel.ledger import Event

        event = Event(kind=kind, session=session, note=command)
        in_factory(args, lambda factory: factory.record(event))
    elif name == "Stop" and not call.get("stop_hook_active"):  # once, or it could never stop
        from flywheel.ledger import Reader
        from flywheel.paths import Paths
        from flywheel.protocol.learnings import untriaged_signals

        state = Reader(Paths.find(args.dir).home).state
        if state.counts().get("finished") or untriaged_signals(state):
            reason = "Units or signals wait for your verdict; `flywheel gate` lists them."
            show_json({"decision": "block", "reason": reason})
