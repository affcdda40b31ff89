"""From a request to the step that is due, and from that to the tools on offer."""

import json
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .reply import Call, Json, Reply

SCRIPT_LINE = re.compile(r"SCRIPT: *(/[^\n\"]*?\.json)")
PLACEHOLDER = re.compile(r'"\{\{match:([^"]+)\}\}"')
DEFAULT_USAGE = {"input": 100, "cache_read": 40, "cache_write": 0, "output": 20, "reasoning": 0}
CODE_MODE_TOOLS = ("exec_command", "write_stdin", "apply_patch")


class ScriptError(Exception):
    """The script is unreadable or asks for something this agent cannot do."""


# ---- Reading a request ----


def user_text(item: Json) -> str:
    """What the user said in this item; tool results do not count."""
    content = item.get("content") if item.get("role") == "user" else None
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def from_model(item: Json) -> bool:
    kinds = ("function_call", "custom_tool_call", "reasoning")
    return item.get("role") == "assistant" or item.get("type") in kinds


def position(items: list[Json]) -> tuple[str | None, int]:
    """The latest script named, and the number of assistant turns since."""
    script, turns, in_turn = None, 0, False
    for item in items:
        if named := SCRIPT_LINE.findall(user_text(item)):
            script, turns = named[-1], 0
        if from_model(item) and not in_turn:
            turns += 1
        in_turn = from_model(item)
    return script, turns


def offered_tools(holders: list[Json], prefix: str = "") -> dict[str, Json]:
    """Tool name -> its input properties. Codex also offers tools in items and namespaces."""
    tools: dict[str, Json] = {}
    for entry in (entry for holder in holders for entry in holder.get("tools") or []):
        tool = entry.get("function", entry)
        name = tool.get("name", entry.get("type"))
        schema = tool.get("input_schema") or tool.get("parameters") or {}
        tools[prefix + name] = schema.get("properties", {})
        tools |= offered_tools([tool], "" if name == "functions" else f"{name}.")
    return tools


def load_step(script: str, index: int, recent: str) -> Json:
    def last_match(placeholder: re.Match[str]) -> str:
        found = re.findall(json.loads(f'"{placeholder[1]}"'), recent)
        if not found:
            raise ScriptError(f"nothing matches {placeholder[0]}")
        return str(found[-1]) if found[-1].isdigit() else json.dumps(found[-1])

    try:
        steps = json.loads(Path(script).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise ScriptError(f"cannot read {script}: {error}") from error
    if not isinstance(steps, list) or not all(isinstance(step, dict) for step in steps):
        raise ScriptError(f"{script} must hold a JSON list of objects")
    step = steps[index] if index < len(steps) else {"say": "Script finished."}
    return dict(json.loads(PLACEHOLDER.sub(last_match, json.dumps(step))))


# ---- Mapping agent-neutral steps onto the tools on offer ----


def pick(offered: dict[str, Any], *names: str) -> str | None:
    return next((name for name in names if name in offered), None)


def path_key(properties: Json) -> str:
    return pick(properties, "file_path", "filePath") or "path"


def shell_call(step: Json, tools: dict[str, Json]) -> Call:
    command, timeout, background = step["shell"], step.get("timeout"), step.get("background")
    name = pick(tools, "Bash", "bash", "exec_command")
    if name is None:
        raise ScriptError(f"no shell tool among {sorted(tools)}")
    if name == "exec_command":  # codex: a command that outlives the wait keeps running
        wait = 0.25 if background else timeout or 30
        return Call(name, {"cmd": command, "yield_time_ms": int(wait * 1000)})
    properties = tools[name]
    arguments: Json = {"command": command}
    if "description" in properties:
        arguments["description"] = "Scripted command"
    if timeout:
        in_ms = "millisecond" in properties.get("timeout", {}).get("description", "")
        arguments["timeout"] = int(timeout * 1000) if in_ms else timeout
    if background and "run_in_background" in properties:
        arguments["run_in_background"] = True
    elif background:
        arguments["command"] = f"({command}) >/dev/null 2>&1 &"
    return Call(name, arguments)


def write_call(step: Json, tools: dict[str, Json]) -> Call:
    path, content = step["write"], step.get("content", "")
    if name := pick(tools, "Write", "write"):
        return Call(name, {path_key(tools[name]): path, "content": content})
    added = "".join(f"+{line}\n" for line in content.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
    if "apply_patch" not in tools:  # codex also intercepts apply_patch as a shell command
        return shell_call({"shell": f"apply_patch <<'END_PATCH'\n{patch}END_PATCH"}, tools)
    key = pick(tools["apply_patch"], "patchText", "input")
    return Call("apply_patch", {key: patch} if key else patch)


def read_call(step: Json, tools: dict[str, Json]) -> Call:
    if name := pick(tools, "Read", "read"):
        return Call(name, {path_key(tools[name]): step["read"]})
    return shell_call({"shell": f"cat {shlex.quote(step['read'])}"}, tools)


def subagent_call(step: Json, tools: dict[str, Json]) -> Call:
    name = pick(tools, "Agent", "Task", "task")
    if name is None:
        raise ScriptError(f"no subagent tool among {sorted(tools)}")
    kind = "general" if name == "task" else "general-purpose"
    arguments = {"description": "Scripted task", "prompt": step["subagent"], "subagent_type": kind}
    if "run_in_background" in tools[name]:
        arguments["run_in_background"] = bool(step.get("background"))
    return Call(name, arguments)


ACTIONS: dict[str, Callable[[Json, dict[str, Json]], Call]] = {
    "write": write_call,
    "read": read_call,
    "shell": shell_call,
    "subagent": subagent_call,
    "tool": lambda step, _: Call(step["tool"], step.get("input", {})),
}


def build_reply(step: Json, tools: dict[str, Json], model: str) -> Reply:
    # Codex "code mode" offers its real tools only to JavaScript sent to an exec tool.
    nested: dict[str, Json] = {name: {} for name in CODE_MODE_TOOLS if "exec" in tools}
    parts = [step, *step.get("calls", [])]
    calls = [
        make(part, tools | nested) for part in parts for key, make in ACTIONS.items() if key in part
    ]
    for call in (call for call in calls if call.name in nested):
        call.name, call.input = "exec", f"text(await tools.{call.name}({json.dumps(call.input)}))"
    text, capped = step.get("say", "" if calls else "ok"), step.get("stop") == "max_tokens"
    return Reply(model, text, calls, capped, DEFAULT_USAGE | step.get("usage", {}))
