"""OpenCode: its command line, and the output of `opencode run --format json`."""

import json
import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.json import Decoder

from flywheel.ledger import Tokens
from flywheel.streams._attempt import Command, Context, Launch
from flywheel.streams._failures import failure
from flywheel.streams._json import as_amount, as_count, as_dict, as_text, decode
from flywheel.streams._observations import (
    Call,
    CallEnded,
    Denied,
    Effect,
    Observation,
    Parser,
    Result,
    Spent,
    Started,
    Step,
    Text,
)

_EFFECTS: dict[str, Effect] = {
    "bash": "shell",
    **dict.fromkeys(("read", "grep", "glob", "list"), "read"),
    **dict.fromkeys(("write", "edit", "multiedit", "delete"), "write"),
}
_BASH_RULE = re.compile(r"Bash\((.+)\)")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_DENIALS = ("The user has specified a rule which prevents you", "The user rejected permission")


def command(launch: Launch) -> Command:
    rules = filter(None, map(_BASH_RULE.fullmatch, launch.denied_tools))
    denied = (
        *(rule[1].replace(":*", " *") for rule in rules),
        *(f"{prefix}*" for prefix in launch.denied_commands),
    )
    permission = {  # the last match wins
        "*_*": "deny",  # an MCP server's tools are called <server>_<tool>
        "external_directory": "deny",
        "bash": dict.fromkeys(denied, "deny"),
    }
    files = {f"{launch.stem}.rules.md": launch.rules} if launch.rules else {}
    config = {
        "instructions": list(files),
        "permission": permission,
        # These come after the user's global rules, in whatever order those were written.
        "agent": {name: {"permission": permission} for name in ("build", "general", "explore")},
    }

    # Without --auto, the first question that nobody answers ends the run.
    args = ["run", "--pure", "--auto", "--format", "json", "--dir", launch.workdir]
    args += ["--title", f"{launch.task}-{launch.attempt}", *launch.model_flag]
    if launch.variant:
        args += ["--variant", launch.variant]
    if launch.session:
        args += ["--session", launch.session]
    return Command(
        args=tuple(args),
        env={"OPENCODE_CONFIG_CONTENT": json.dumps(config)},  # merged over every file
        env_defaults={
            "OPENCODE_CONFIG": f"{launch.root}/.flywheel/opencode-worker.json",  # may be missing
            "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": launch.shell_timeout_ms,
        },
        files=files,
        denied=denied,
    )


class _Input(Struct, gc=False, rename="camel"):
    command: object = None
    file_path: object = None
    path: object = None
    patch_text: object = None


class _State(Struct, gc=False):
    status: object = None
    input: _Input | str | None = None
    error: object = None


class _Part(Struct, gc=False, rename={"call_id": "callID"}):
    text: object = None
    synthetic: object = None
    tool: object = None
    call_id: object = None
    state: _State | None = None
    reason: object = None
    tokens: object = None
    cost: object = None


class _Line(Struct, gc=False, rename={"session": "sessionID"}):
    type: object = None
    session: object = None
    part: _Part | None = None
    error: object = None


_LINE = Decoder(_Line)


class OpencodeParser(Parser):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._used_tools = False  # in this step
        self._error: Result | None = None
        self._outcome: Result | None = None  # if the stream ended here

    def read(self, line: bytes) -> Iterator[Observation]:
        head = decode(_LINE, line)
        if not head or head.type not in ("step_start", "text", "tool_use", "step_finish", "error"):
            return
        yield Started(as_text(head.session))
        part = head.part or _Part()
        match head.type:
            case "step_start":
                # A call is printed only once it has ended, which is before its step does.
                self.may_hide_a_call, self._used_tools, self._outcome = True, False, None
            case "text" if part.synthetic is not True:
                yield Text(as_text(part.text))
            case "tool_use":
                self._used_tools = True
                yield from _tool(part, part.state or _State())
            case "step_finish":
                yield from self._finish_step(part)
            case "error":
                self._error = _failure(head.error)
                yield self._error

    def close(self, rc: int | None) -> Iterator[Observation]:
        if result := self._error or self._outcome:
            yield result

    def _finish_step(self, part: _Part) -> Iterator[Observation]:
        used, self.may_hide_a_call = as_dict(part.tokens), False
        tokens = Tokens(
            *(as_count(used.get(key)) for key in ("input", "output", "reasoning")),
            *(as_count(as_dict(used.get("cache")).get(key)) for key in ("read", "write")),
        )
        yield Step(tokens.reasoning)
        yield Spent(tokens, as_amount(part.cost))
        if (reason := as_text(part.reason)) not in ("stop", "length"):
            self._outcome = Result("error", f"the agent's last step ended with {reason!r}")
            return
        self._outcome = Result(reason)
        if not self._used_tools:  # some providers say `stop` after a call, and the run goes on
            yield self._outcome


def _tool(part: _Part, state: _State) -> Iterator[Observation]:
    tool, call_id = as_text(part.tool), as_text(part.call_id) or "unnamed"
    given = state.input if isinstance(state.input, _Input) else _Input()
    effect = _EFFECTS.get(tool, "other")
    target = as_text(given.command if effect == "shell" else given.file_path or given.path)
    failed = state.status == "error"
    if failed and as_text(state.error).startswith(_DENIALS):
        yield Denied(Call("", tool, effect, target))
        return
    yield Call(call_id, tool, effect, target)
    yield CallEnded(call_id, failed)
    for patched in _PATCHED.finditer("" if failed else as_text(given.patch_text)):
        yield Call("", tool, "write", patched[1].strip())


def _failure(error: object) -> Result:
    named = as_dict(error)
    data = as_dict(named.get("data"))
    headers = as_dict(data.get("responseHeaders"))
    return failure(
        as_text(data.get("message") or named.get("message") or named.get("name") or error),
        status=data.get("statusCode"),
        headers={name.lower(): as_text(value) for name, value in headers.items()},
        body=as_text(data.get("responseBody")),
    )
