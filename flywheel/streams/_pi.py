"""pi: its command line, and the output of `pi --mode json`."""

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
    Effect,
    Observation,
    Parser,
    Result,
    Retrying,
    Spent,
    Started,
    Step,
    Text,
)

_EFFECTS: dict[str, Effect] = {
    "bash": "shell",
    **dict.fromkeys(("read", "grep", "find", "ls"), "read"),
    **dict.fromkeys(("write", "edit"), "write"),
}
# Most of the stream: each of these repeats the whole reply, or the whole output, so far.
_REPEATS = (b'{"type":"message_update"', b'{"type":"tool_execution_update"')


def command(launch: Launch) -> Command:
    args = ["-p", "--mode", "json", "--no-extensions", *launch.model_flag]  # MCP is an extension
    if launch.variant:
        args += ["--thinking", launch.variant]
    if launch.rules:
        args += ["--append-system-prompt", launch.rules]
    if launch.session:
        args += ["--session", launch.session]
    return Command(args=tuple(args))


class _Arguments(Struct, gc=False):
    command: object = None
    path: object = None


class _Block(Struct, gc=False):
    type: object = None
    text: object = None
    id: object = None
    name: object = None
    arguments: _Arguments | str | None = None


class _Message(Struct, gc=False, rename="camel"):
    role: object = None
    content: list[_Block] | str | None = None
    usage: object = None
    stop_reason: object = None
    error_message: object = None


class _Line(Struct, gc=False, rename="camel"):
    type: object = None
    id: object = None
    cwd: object = None
    message: _Message | None = None
    tool_call_id: object = None
    tool_name: object = None
    args: _Arguments | str | None = None
    is_error: object = None
    delay_ms: object = None
    will_retry: object = None


_LINE = Decoder(_Line)


class PiParser(Parser):
    """A reply is told by `message_end`, again by its calls' own lines, and again by `turn_end`."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._counted = self._calls_told = False  # of the latest reply
        self._outcome: Result | None = None  # if the stream ended here

    def read(self, line: bytes) -> Iterator[Observation]:
        if line.startswith(_REPEATS) or not (head := decode(_LINE, line)):
            return
        reply = head.message if head.message and head.message.role == "assistant" else None
        match head.type:
            case "session" | "turn_start" | "compaction_start":
                yield Started(as_text(head.id), as_text(head.cwd))
            case "message_end" if reply:
                self._counted = reply.usage is not None and reply.stop_reason is not None
                yield from self._content(reply)
                if self._counted:
                    yield from self._count(reply)
            case "turn_end" if reply:
                if not self._counted:
                    yield from self._count(reply)
                self._counted = self._calls_told = False
            case "tool_execution_start" if not self._calls_told:
                yield _call(head.tool_call_id, head.tool_name, head.args)
            case "tool_execution_end":
                yield CallEnded(as_text(head.tool_call_id), head.is_error is True)
            case "auto_retry_start":
                yield Retrying(as_amount(head.delay_ms) / 1000)
            case "agent_end" | "compaction_end" if self._outcome and head.will_retry is not True:
                yield self._outcome

    def close(self, rc: int | None) -> Iterator[Observation]:
        if self._outcome:
            yield self._outcome

    def _content(self, reply: _Message) -> Iterator[Observation]:
        blocks = reply.content if isinstance(reply.content, list) else ()
        yield Text("\n".join(as_text(block.text) for block in blocks if block.type == "text"))
        self._calls_told = False
        if reply.stop_reason not in ("error", "aborted"):  # whose calls are never made
            for block in blocks:
                if block.type == "toolCall":
                    self._calls_told = True
                    yield _call(block.id, block.name, block.arguments)

    def _count(self, reply: _Message) -> Iterator[Observation]:
        used, reason = as_dict(reply.usage), as_text(reply.stop_reason)
        tokens = Tokens(
            input=as_count(used.get("input")),
            output=as_count(used.get("output")),
            cache_read=as_count(used.get("cacheRead")),
            cache_write=as_count(used.get("cacheWrite")),
        )
        yield Spent(tokens, as_amount(as_dict(used.get("cost")).get("total")))
        if reason in ("error", "aborted"):
            self._outcome = failure(as_text(reply.error_message) or reason)
        else:
            self._outcome = Result(reason) if reason in ("stop", "length") else None
            yield Step()
        if self._outcome and not self._calls_told:
            yield self._outcome


def _call(call_id: object, name: object, arguments: _Arguments | str | None) -> Call:
    given = arguments if isinstance(arguments, _Arguments) else _Arguments()
    effect = _EFFECTS.get(as_text(name), "other")
    target = given.command if effect == "shell" else given.path
    return Call(as_text(call_id), as_text(name), effect, as_text(target))
