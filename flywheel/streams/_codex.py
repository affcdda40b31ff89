"""Codex: its command line, and the output of `codex exec --json`."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from msgspec import DecodeError, Struct, toml
from msgspec.json import Decoder
from msgspec.structs import astuple

from flywheel.ledger import Tokens
from flywheel.streams._attempt import Command, Context, Launch
from flywheel.streams._bounds import remember
from flywheel.streams._failures import failure
from flywheel.streams._json import as_count, as_dict, as_list, as_text, decode
from flywheel.streams._observations import (
    Call,
    CallEnded,
    Denied,
    JobEnded,
    JobStarted,
    Observation,
    Parser,
    Result,
    Spent,
    Started,
    Step,
    Text,
)

_TOOLS = ("command_execution", "mcp_tool_call", "collab_tool_call", "web_search")
_SIMPLY_QUOTED = re.compile(r"[\w/.-]*sh -l?c '([^']*)'")
_LONGEST_UNWRAPPED = 1 << 15  # shlex is quadratic in the length of a word


def settings(environ: Mapping[str, str]) -> list[str]:
    return [f"{environ.get('CODEX_HOME') or '~/.codex'}/config.toml"]


def command(launch: Launch) -> Command:
    overrides = [
        'approval_policy="never"',
        "allow_login_shell=false",  # a login shell resets PATH, and so drops the tree's own tools
        'project_doc_fallback_filenames=["CLAUDE.md"]',
        "features.apps=false",  # the account's connectors, which are MCP servers too
    ]
    if launch.variant:
        overrides.append(f"model_reasoning_effort={json.dumps(launch.variant)}")
    # Tables are merged and never replaced, so the user's servers can only be turned off by name.
    if servers := [f"{json.dumps(name)}={{enabled=false}}" for name in _servers(launch.settings)]:
        overrides.append(f"mcp_servers={{{','.join(servers)}}}")

    args = ["exec", "--json", "--sandbox", "workspace-write", *launch.model_flag]
    args += (word for override in overrides for word in ("-c", override))
    if launch.session:
        args += ["resume", launch.session]
    return Command(args=(*args, "-"), preamble=launch.rules_preamble)


def _servers(configs: Iterable[bytes]) -> Iterator[str]:
    for config in configs:
        with suppress(DecodeError, ValueError):  # codex will say what is wrong with it
            yield from as_dict(toml.decode(config).get("mcp_servers"))


class _Item(Struct, gc=False):
    id: object = None
    type: object = None
    status: object = None
    text: object = None
    command: object = None
    changes: object = None


class _Line(Struct, gc=False):
    type: object = None
    item: _Item | None = None
    thread_id: object = None
    usage: object = None
    message: object = None
    error: object = None


_LINE = Decoder(_Line)


class CodexParser(Parser):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._open: dict[str, object] = {}  # the type of each item under way
        self._total = context.spent_before
        self._trouble = ""  # an error that nothing has followed yet

    def read(self, line: bytes) -> Iterator[Observation]:
        match decode(_LINE, line):
            case _Line(type="item.started", item=_Item() as item) if item.type in _TOOLS:
                if item_id := as_text(item.id):
                    remember(self._open, item_id, item.type)
                    yield _call(item)
            case _Line(type="item.completed", item=_Item() as item):
                self._trouble = ""
                yield from self._completed(item)
            case _Line(type="thread.started", thread_id=thread):
                yield Started(as_text(thread))
            case _Line(type="error", message=message):  # a retry may follow
                self._trouble = as_text(message)
            case _Line(type="turn.completed", usage=usage):
                self._trouble = ""
                yield Spent(self._newly_spent(as_dict(usage)))
                yield from self._abandon()
                yield Result("stop")
            case _Line(type="turn.failed", error=error):
                message = as_text(as_dict(error).get("message")) or self._trouble
                self._trouble = ""
                cut_off = "max_output_tokens" in message
                yield Result("length", message) if cut_off else failure(message)

    def close(self, rc: int | None) -> Iterator[Observation]:
        if self._trouble:
            yield failure(self._trouble)

    def _completed(self, item: _Item) -> Iterator[Observation]:
        if item.type == "agent_message":
            yield Text(as_text(item.text))
        elif item.type == "file_change":
            yield from self._patch(item)
        elif item.type in _TOOLS:
            item_id = as_text(item.id)
            if not self._open.pop(item_id, None):
                yield _call(item)
            if item.status == "declined":
                yield Denied(_call(item))
            yield CallEnded(item_id, item.status == "failed")
        else:
            return
        yield Step()  # replies are not marked, so each thing done counts as one

    def _patch(self, item: _Item) -> Iterator[Observation]:
        for change in as_list(item.changes):
            call = Call("", "apply_patch", "write", as_text(as_dict(change).get("path")))
            if item.status not in ("failed", "declined"):
                yield call
            elif item.status == "declined" or self._is_outside(call.target):
                yield Denied(call)

    def _is_outside(self, path: str) -> bool:
        tree = posixpath.join(self.context.workdir, "")
        return not posixpath.normpath(posixpath.join(tree, path)).startswith(tree)

    def _abandon(self) -> Iterator[Observation]:
        """A command that the model never waited for dies with the turn."""
        unfinished, self._open = self._open, {}
        for item_id, kind in unfinished.items():
            if kind == "command_execution":
                yield JobStarted(item_id, call=item_id)
                yield JobEnded(item_id, abandoned=True)

    def _newly_spent(self, usage: dict[str, object]) -> Tokens:
        """`usage` is the thread's running total, earlier attempts included."""
        read = as_count(usage.get("cached_input_tokens"))
        written = as_count(usage.get("cache_write_input_tokens"))
        reasoning = as_count(usage.get("reasoning_output_tokens"))
        total = Tokens(
            input=max(as_count(usage.get("input_tokens")) - read - written, 0),
            output=max(as_count(usage.get("output_tokens")) - reasoning, 0),
            reasoning=reasoning,
            cache_read=read,
            cache_write=written,
        )
        before, self._total = self._total, total
        growth = [now - then for now, then in zip(astuple(total), astuple(before), strict=True)]
        return total if min(growth) < 0 else Tokens(*growth)  # if it fell, the count began anew


def _call(item: _Item) -> Call:
    if item.type == "command_execution":
        return Call(as_text(item.id), "shell", "shell", _unwrapped(as_text(item.command)))
    return Call(as_text(item.id), as_text(item.type))


def _unwrapped(command: str) -> str:
    """What the model wrote, without the `bash -c` that codex puts around it."""
    if simple := _SIMPLY_QUOTED.fullmatch(command):  # most are, and shlex is slow
        return simple[1]
    with suppress(ValueError):
        match shlex.split(command) if len(command) < _LONGEST_UNWRAPPED else ():
            case [shell, "-c" | "-lc", script] if shell.endswith("sh"):
                return script
    return command
