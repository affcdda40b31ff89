"""Claude Code: its command line, and its `stream-json` output."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Raw, Struct
from msgspec.json import Decoder

from flywheel.ledger import SECOND, Tokens
from flywheel.streams._attempt import Command, Context, Launch
from flywheel.streams._bounds import remember
from flywheel.streams._failures import failure
from flywheel.streams._json import as_amount, as_count, as_dict, as_list, as_text, decode
from flywheel.streams._observations import (
    Call,
    CallEnded,
    Denied,
    Effect,
    JobEnded,
    JobStarted,
    Limit,
    Observation,
    Parser,
    Result,
    Retrying,
    Spent,
    Started,
    Step,
    Text,
)

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_EFFECTS: dict[str, Effect] = {
    "Bash": "shell",
    **dict.fromkeys(("Read", "Grep", "Glob"), "read"),
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), "write"),
}
# Older versions show a denial only as a tool result. A failed command's begins "Exit code".
_DENIAL = b'"Claude requested permissions to '
_YEAR_9999 = 253_370_764_800


def command(launch: Launch) -> Command:
    policy = (f"Bash({prefix}:*)" for prefix in launch.denied_commands)
    denied = tuple(dict.fromkeys((*launch.denied_tools, *policy)))
    # A server's entry often holds a token, and anyone can read argv.
    files = {f"{launch.stem}.mcp.json": json.dumps(launch.mcp)} if launch.mcp else {}

    args = ["-p", "--output-format", "stream-json", "--verbose"]
    if launch.max_turns:
        args += ["--max-turns", str(launch.max_turns)]
    args += launch.model_flag
    if launch.variant in _EFFORTS:
        args += ["--effort", launch.variant]
    args += ["--permission-mode", launch.permission_mode or "acceptEdits"]
    args += ["--setting-sources", "user,project"]  # CLAUDE.md is loaded only with "project"
    if launch.budget_usd > 0:
        args += ["--max-budget-usd", f"{max(launch.budget_usd, 0.0001):.4f}"]
    if launch.rules:
        args += ["--append-system-prompt", launch.rules]
    if launch.allowed_tools:
        args += ["--allowedTools", *launch.allowed_tools]
    if denied:
        args += ["--disallowedTools", *denied]
    args += ["--strict-mcp-config", "--mcp-config", next(iter(files), '{"mcpServers":{}}')]
    if launch.session:
        args += ["--resume", launch.session]

    return Command(
        args=tuple(args),
        env={"BASH_MAX_TIMEOUT_MS": launch.shell_timeout_ms},
        env_defaults={"BASH_DEFAULT_TIMEOUT_MS": launch.shell_timeout_ms},
        files=files,
        denied=denied,
    )


class _Input(Struct, gc=False):
    command: object = None
    file_path: object = None
    notebook_path: object = None
    path: object = None
    task_id: object = None


class _Block(Struct, gc=False):
    type: object = None
    text: object = None
    id: object = None
    name: object = None
    input: _Input | str | None = None
    tool_use_id: object = None
    is_error: object = None
    content: Raw = Raw()


class _Usage(Struct, gc=False):
    input_tokens: object = 0
    output_tokens: object = 0
    cache_read_input_tokens: object = 0
    cache_creation_input_tokens: object = 0
    output_tokens_details: object = None


class _Message(Struct, gc=False):
    id: object = None
    content: list[_Block] | str | None = None
    usage: _Usage | None = None


class _Line(Struct, gc=False):
    """Enough of any line to route it, and all of the two kinds that are frequent and big."""

    type: object = None
    message: _Message | str | None = None
    parent_tool_use_id: object = None
    is_api_error_message: object = None
    error: object = None
    is_error: object = None


_LINE = Decoder(_Line)
_NO_INPUT, _NO_USAGE, _STEP = _Input(), _Usage(), Step()
_OBJECT = Decoder(dict[str, Any])


class ClaudeParser(Parser):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._replies: dict[str, None] = {}  # recent message ids: a reply is a line per block
        self._calls_of_tasks: dict[str, str] = {}
        self._jobs: dict[str, None] = {}
        self._dismissed: dict[str, None] = {}  # jobs that the model asked to stop
        self._spoke = False
        self._api_error = ""
        self._total_cost = 0.0

    def read(self, line: bytes) -> Iterable[Observation]:
        if (head := decode(_LINE, line)) is None:
            return ()
        match head.type:
            case "assistant" if isinstance(head.message, _Message):
                return self._assistant(head, head.message)
            case "user" if isinstance(head.message, _Message):
                return _tool_results(head.message)
            case "system":
                return self._system(decode(_OBJECT, line) or {})
            case "rate_limit_event":
                return _limit(as_dict((decode(_OBJECT, line) or {}).get("rate_limit_info")))
            case kind if kind == "result" or isinstance(head.is_error, bool):
                return self._result(decode(_OBJECT, line) or {})
        return ()

    def _assistant(self, line: _Line, message: _Message) -> list[Observation]:
        seen: list[Observation] = []  # this is the hot path, and a generator costs more
        if line.is_api_error_message is True:  # the CLI's words, not the model's
            self._api_error = as_text(line.error)
            return seen
        main = not line.parent_tool_use_id
        blocks = message.content if isinstance(message.content, list) else ()
        for block in blocks:
            if block.type == "tool_use":
                given = block.input if isinstance(block.input, _Input) else _NO_INPUT
                if block.name == "TaskStop":
                    remember(self._dismissed, as_text(given.task_id), None)
                seen.append(_call(block.id, block.name, given))
            elif block.type == "text" and main and (text := as_text(block.text)):
                aside = len(blocks) > 1 and any(other.type == "tool_use" for other in blocks)
                self._spoke |= not aside
                seen.append(Text(text, aside))

        if reply := as_text(message.id):
            if reply in self._replies:
                return seen
            remember(self._replies, reply, None)
        usage = message.usage or _NO_USAGE
        # This was counted as the reply began, so only the input side is true.
        seen.append(Spent(_input_tokens(usage), 0, True))
        if main:
            self._api_error = ""
            seen.append(Step(_thinking(usage)) if usage.output_tokens_details else _STEP)
        return seen

    def _system(self, line: dict[str, Any]) -> Iterator[Observation]:
        task = as_text(line.get("task_id"))
        match line.get("subtype"):
            case "init":
                yield Started(as_text(line.get("session_id")), as_text(line.get("cwd")))
            case "api_retry":
                yield Retrying(as_amount(line.get("retry_delay_ms")) / 1000)
            case "permission_denied":
                yield Denied(_call(line.get("tool_use_id"), line.get("tool_name"), _Input()))
            case "task_started":
                # A foreground command is a task too, and becomes a job if it outlasts its timeout.
                remember(self._calls_of_tasks, task, as_text(line.get("tool_use_id")))
                if line.get("is_backgrounded") is True:
                    yield self._job(line)
            case "task_updated" if as_dict(line.get("patch")).get("is_backgrounded") is True:
                yield self._job(line)
            case "task_notification":
                self._jobs.pop(task, None)
                stopped = line.get("status") == "stopped"
                yield JobEnded(task, abandoned=stopped and task not in self._dismissed)
            case "background_tasks_changed":
                before, self._jobs = self._jobs, {}
                yield from (self._job(as_dict(job)) for job in as_list(line.get("tasks")))
                yield from (JobEnded(job) for job in before if job not in self._jobs)

    def _job(self, job: dict[str, Any]) -> JobStarted:
        task = as_text(job.get("task_id"))
        remember(self._jobs, task, None)
        return JobStarted(task, self._calls_of_tasks.get(task, ""), as_text(job.get("description")))

    def _result(self, line: dict[str, Any]) -> Iterator[Observation]:
        for denial in map(as_dict, as_list(line.get("permission_denials"))):
            given = _Input(*map(as_dict(denial.get("tool_input")).get, _Input.__struct_fields__))
            call = _call(denial.get("tool_use_id"), denial.get("tool_name"), given)
            yield Denied(call, live=False)
        yield from self._spending(line)

        text = as_text(line.get("result"))
        reason = _reason(line, text, self._api_error)
        if reason == "stop" and not self._spoke:
            yield Text(text)
        errors = "; ".join(map(as_text, as_list(line.get("errors"))))
        if line.get("is_error") is True:
            yield Result(reason, text or errors or as_text(line.get("subtype")))
        else:
            yield Result(reason, errors)

    def _spending(self, line: dict[str, Any]) -> Iterator[Spent]:
        # `total_cost_usd` includes the session's earlier attempts and `usage` leaves out
        # subagents, so they serve only for versions that give nothing better.
        before = self._total_cost
        self._total_cost = max(before, as_amount(line.get("total_cost_usd")))
        if isinstance(models := line.get("model_usage_since_last_result"), dict):
            for usage in map(as_dict, models.values()):
                tokens = Tokens(
                    input=as_count(usage.get("inputTokens")),
                    cache_read=as_count(usage.get("cacheReadInputTokens")),
                    cache_write=as_count(usage.get("cacheCreationInputTokens")),
                ) + _output_tokens(usage.get("outputTokens"), usage.get("thinkingTokens"))
                yield Spent(tokens, as_amount(usage.get("costUSD")))
        else:
            told = as_dict(line.get("usage"))
            used = _Usage(*map(told.get, _Usage.__struct_fields__))
            output = _output_tokens(used.output_tokens, _thinking(used))
            cost = self._total_cost - before
            yield Spent(_input_tokens(used) + output, cost, provisional=not told)


def _call(call_id: object, name: object, given: _Input) -> Call:
    tool = as_text(name)
    effect = _EFFECTS.get(tool, "other")
    path = given.file_path or given.notebook_path or given.path
    target = as_text(given.command if effect == "shell" else path)
    return Call(as_text(call_id), tool, effect, target)


def _tool_results(message: _Message) -> Iterator[Observation]:
    for block in message.content if isinstance(message.content, list) else ():
        if block.type == "tool_result":
            call, failed = as_text(block.tool_use_id), block.is_error is True
            if failed and memoryview(block.content)[: len(_DENIAL)] == _DENIAL:
                yield Denied(Call(call, ""))
            yield CallEnded(call, failed)


def _reason(result: dict[str, Any], text: str, api_error: str) -> str:
    subtype, stop_reason = result.get("subtype"), result.get("stop_reason")
    if subtype == "error_max_budget_usd":
        return "capped"
    if result.get("api_error_status") == 429:
        return "rate-limited"
    if result.get("startup_failure_reason"):
        return "start-failed"
    if result.get("is_error") is True:  # an API error has the subtype "success"
        if api_error == "max_output_tokens":
            return "length"
        return "rate-limited" if api_error == "rate_limit" else failure(text).reason
    if stop_reason == "max_tokens":
        return "length"
    clean = subtype == "success" or stop_reason in ("end_turn", "stop_sequence")
    return "stop" if clean else "error"


def _limit(info: dict[str, Any]) -> Iterator[Limit]:
    """The window that refused the call, or else the fullest one."""
    if not (status := as_text(info.get("status"))):
        return
    windows = {name: as_dict(w) for name, w in as_dict(info.get("unifiedWindows")).items()}
    named = as_text(info.get("rateLimitType"))
    windows[named] = windows.get(named, {}) | info

    limits = []
    for name, window in windows.items():
        resets_at, used = as_count(window.get("resetsAt")), as_amount(window.get("utilization"))
        rejected = status == window.get("status") == "rejected"
        if 0 < resets_at < _YEAR_9999 and (used <= 1 or rejected):
            limits.append(Limit(name, float(min(used, 1)), resets_at * SECOND, rejected))
    if limits:
        yield max(limits, key=lambda w: (w.rejected and w.resets_at, w.utilization))


def _input_tokens(usage: _Usage) -> Tokens:
    read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    return Tokens(as_count(usage.input_tokens), 0, 0, as_count(read), as_count(written))


def _output_tokens(output: object, thinking: object) -> Tokens:
    """claude counts thinking as output; the ledger keeps the two apart."""
    reasoning = as_count(thinking)
    return Tokens(output=max(as_count(output) - reasoning, 0), reasoning=reasoning)


def _thinking(usage: _Usage) -> int:
    return as_count(as_dict(usage.output_tokens_details).get("thinking_tokens"))
