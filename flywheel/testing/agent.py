"""A stand-in for the `claude` CLI that plays a script instead of asking a model.

    python -I -S agent.py [--state DIR] [claude's flags] < prompt

The last line `SCRIPT: /abs/path.json` in the prompt names the script: a JSON list of turns,
each a list of steps (a flat list of steps is one turn). A session plays one turn per invocation,
finished or not, and past the last it only says "Done.". A resume that names a different script
starts that one from its first turn. Sessions and `calls.jsonl` are kept in the state folder;
without one, nothing is remembered.

A step is an object whose keys act in the order written. These make up one reply of the model:

    "say": text
    "write": path, "content": text
    "read": path
    "delete": path                  a file or a folder, by way of `rm`
    "shell": command
    "deny": command                 asked for, refused and not run
    "usage": {"input", "output", "cache_read", "cache_write"}       the reply's tokens

These leave no line of their own in the stream:

    "hang": seconds
    "wait_for": path                block until it exists
    "touch": path
    "spawn": command                leave it running, holding our stdout
    "raw": text, "stderr": text     as is; U+DC80 to U+DCFF stand for the bytes 80 to FF
    "cost": dollars                 of the whole turn, in place of the price of its tokens
    "linger": seconds               stay alive after the result

These end the turn:

    "exit": status                  at once, with no result
    "error": {"status", "message", "resets_in"}     a failed API call; a 429 that resets in so
                                                    many seconds is a subscription's limit

Tests start thousands of these, so this file imports little, and nothing of flywheel's.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import signal
import sys
import time

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any, NoReturn

    Json = dict[str, Any]

VERSION = "2.1.358"
SCRIPT_LINE = re.compile(r"SCRIPT: *(/.*\.json)")
PATIENCE = 600  # seconds for `wait_for`, so that a failed test leaves no agent behind for good

DEFAULT_USAGE = {"input": 100, "output": 20, "cache_read": 40, "cache_write": 0}
DOLLARS_PER_MILLION = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
API_ERRORS = {
    401: ("authentication_failed", "Failed to authenticate. API Error: 401 {message}"),
    429: ("rate_limit", "API Error: Request rejected (429) · {message}"),
}


def new_uuid() -> str:
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def put(fd: int, text: str) -> None:
    data = memoryview(text.encode(errors="surrogateescape"))
    while data:
        data = data[os.write(fd, data) :]


def save(path: str, text: str, mode: str = "wb") -> None:
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    with open(path, mode, buffering=0) as file:  # one write, so that appends do not interleave
        file.write(text.encode(errors="surrogateescape"))


def load(path: str) -> Any:
    with open(path, "rb") as file:
        return json.load(file)


def api_usage(tokens: dict[str, int]) -> Json:
    return {
        "input_tokens": tokens["input"],
        "cache_creation_input_tokens": tokens["cache_write"],
        "cache_read_input_tokens": tokens["cache_read"],
        "output_tokens": tokens["output"],
    }


def model_usage(model: str, spend: Json) -> Json:
    figures = {
        "inputTokens": spend["input"],
        "outputTokens": spend["output"],
        "cacheReadInputTokens": spend["cache_read"],
        "cacheCreationInputTokens": spend["cache_write"],
        "costUSD": spend["cost"],
    }
    return {model: figures} if any(spend.values()) else {}


def run_shell(command: str) -> tuple[int, str]:
    import subprocess
    import tempfile

    # Like claude's, the command has a session of its own, and a `job &` does not hold it up.
    with tempfile.TemporaryFile() as out:
        child = subprocess.Popen(
            command, shell=True, stdout=out, stderr=out, start_new_session=True
        )
        try:
            status = child.wait()
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
        out.seek(0)
        return status, out.read(30_000).decode(errors="replace").rstrip()


class Session:
    """What outlives an invocation: the script, the next turn, and the spend so far."""

    def __init__(self, state: str, resume: str) -> None:
        self.id = resume or new_uuid()
        self._path = state and os.path.join(state, "sessions", f"{self.id}.json")
        self.known = not resume or os.path.exists(self._path)
        saved = load(self._path) if resume and self.known else {}
        self.script: str = saved.get("script", "")
        self.turn: int = saved.get("turn", 0)
        self.spend: Json = saved.get("spend", dict.fromkeys([*DEFAULT_USAGE, "cost"], 0))

    def follow(self, prompt: str) -> None:
        named = SCRIPT_LINE.findall(prompt)
        if named and named[-1] != self.script:
            self.script, self.turn = named[-1], 0

    def take_turn(self) -> list[Json]:
        turns = load(self.script) if self.script else []
        if turns and isinstance(turns[0], dict):
            turns = [turns]
        steps: list[Json] = turns[self.turn] if self.turn < len(turns) else [{"say": "Done."}]
        self.turn += 1
        self.store()
        return steps

    def store(self) -> None:
        if self._path:
            saved = {"script": self.script, "turn": self.turn, "spend": self.spend}
            save(f"{self._path}.new", json.dumps(saved))
            os.replace(f"{self._path}.new", self._path)


class Stream:
    """Claude's stream-json for one invocation."""

    def __init__(self, session: Session, model: str) -> None:
        self.session, self.model = session, model
        self.cost: float | None = None
        self.last_words: str | None = None  # None unless the last block was text
        self._started = time.monotonic()
        self._replies: dict[str, dict[str, int]] = {}
        self._reply = "", DEFAULT_USAGE
        self._denials: list[Json] = []

    def line(self, kind: str, **fields: Any) -> None:
        line = {"type": kind, **fields, "session_id": self.session.id, "uuid": new_uuid()}
        put(1, json.dumps(line, separators=(",", ":")) + "\n")

    def start_reply(self, usage: dict[str, int]) -> None:
        """Begin a reply, which counts only if it comes to hold a block."""
        self._reply = f"msg_{os.urandom(10).hex()}", DEFAULT_USAGE | usage

    def say(self, text: str) -> None:
        self._block({"type": "text", "text": text})
        self.last_words = text

    def tool_use(self, name: str, **arguments: str) -> str:
        call = f"call_{os.urandom(10).hex()}"
        self._block({"type": "tool_use", "id": call, "name": name, "input": arguments})
        self.last_words = None
        return call

    def tool_result(self, call: str, content: str, **fields: bool) -> None:
        block = {"tool_use_id": call, "type": "tool_result", "content": content, **fields}
        self.line("user", message={"role": "user", "content": [block]}, parent_tool_use_id=None)

    def deny(self, command: str) -> None:
        call = self.tool_use("Bash", command=command)
        denial = {"tool_name": "Bash", "tool_use_id": call}
        message = f"Permission to use Bash with command {command} has been denied."
        self.line("system", subtype="permission_denied", message=message, **denial)
        self.tool_result(call, message, is_error=True)
        self._denials.append({**denial, "tool_input": {"command": command}})

    def api_error(self, error: Json) -> None:
        status = error.get("status", 500)
        kind, wording = API_ERRORS.get(status, ("server_error", "API Error: {status} {message}"))
        text = wording.format(status=status, message=error.get("message", "scripted failure"))
        if status == 429 and "resets_in" in error:
            notice = self._reject(resets_at=int(time.time() + error["resets_in"]) + 1)
            text = error.get("message", notice)
        block, free = {"type": "text", "text": text}, dict.fromkeys(DEFAULT_USAGE, 0)
        flags = {"error": kind, "is_api_error_message": True, "api_error_status": status}
        self._assistant(new_uuid(), "<synthetic>", block, free, **flags)
        self.result(terminal_reason="api_error", api_error_status=status, result=text)

    def result(self, **outcome: Any) -> None:
        replies = self._replies.values()
        spend: Json = {key: sum(reply[key] for reply in replies) for key in DEFAULT_USAGE}
        price = sum(spend[key] * rate for key, rate in DOLLARS_PER_MILLION.items()) / 1e6
        spend["cost"] = price if self.cost is None else self.cost
        total = {key: self.session.spend[key] + spend[key] for key in spend}
        if self.session.known:
            self.session.spend = total
            self.session.store()
        fields = {
            "subtype": "success",  # even after an API error
            "is_error": outcome.get("terminal_reason") != "completed",
            "duration_ms": round((time.monotonic() - self._started) * 1000),
            "num_turns": len(replies),
            "total_cost_usd": total["cost"],
            "usage": api_usage(spend),
            "modelUsage": model_usage(self.model, total),
            "model_usage_since_last_result": model_usage(self.model, spend),
            "permission_denials": self._denials,
        }
        self.line("result", **(fields | outcome))

    def _block(self, block: Json) -> None:
        reply, tokens = self._reply
        self._replies[reply] = tokens
        # Until the result, claude knows only the provisional count of output tokens.
        self._assistant(reply, self.model, block, tokens | {"output": 1})

    def _assistant(self, id: str, model: str, block: Json, tokens: Json, **fields: Any) -> None:
        head = {"id": id, "type": "message", "role": "assistant", "model": model}
        message = {**head, "stop_reason": None, "content": [block], "usage": api_usage(tokens)}
        self.line("assistant", message=message, parent_tool_use_id=None, **fields)

    def _reject(self, resets_at: int) -> str:
        window = {"status": "rejected", "resetsAt": resets_at}
        info = {**window, "rateLimitType": "five_hour", "isUsingOverage": False}
        info["unifiedWindows"] = {"five_hour": {**window, "utilization": 1}}
        self.line("rate_limit_event", rate_limit_info=info)
        clock = time.strftime("%I:%M%p", time.gmtime(resets_at)).lstrip("0").lower()
        return f"You've hit your limit · resets {clock} (UTC)"


class Player:
    """Carries out the steps of one turn."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._linger = 0.0

    def play(self, steps: list[Json]) -> NoReturn:
        stream = self._stream
        for step in steps:
            stream.start_reply(step.get("usage", {}))
            for key, value in step.items():
                self._act(key, value, step)
        if stream.last_words is None:  # a model always has the last word
            stream.start_reply({})
            stream.say("Done.")
        stream.result(terminal_reason="completed", stop_reason="end_turn", result=stream.last_words)
        self._leave(0)

    def _act(self, key: str, value: Any, step: Json) -> None:
        match key:
            case "say":
                self._stream.say(value)
            case "write":
                self._write(os.path.abspath(value), step.get("content", ""))
            case "read":
                self._read(os.path.abspath(value))
            case "delete":
                import shlex

                self._shell(f"rm -r -- {shlex.quote(value)}")
            case "shell":
                self._shell(value)
            case "deny":
                self._stream.deny(value)
            case "hang":
                time.sleep(value)
            case "wait_for":
                self._wait_for(value)
            case "touch":
                save(value, "", "ab")
            case "spawn":
                os.posix_spawn("/bin/sh", ["sh", "-c", value], os.environ)
            case "raw":
                put(1, value)
            case "stderr":
                put(2, value)
            case "cost":
                self._stream.cost = value
            case "linger":
                self._linger = value
            case "exit":
                sys.exit(value)
            case "error":
                self._stream.api_error(value)
                self._leave(1)
            case "content" | "usage":
                pass  # read by the keys that they qualify
            case _:
                sys.exit(f"scripted agent: unknown key {key!r} in the step {step}")

    def _write(self, path: str, content: str) -> None:
        call = self._stream.tool_use("Write", file_path=path, content=content)
        try:
            save(path, content)
        except OSError as error:
            self._stream.tool_result(call, str(error), is_error=True)
        else:
            self._stream.tool_result(call, f"File created successfully at: {path}")

    def _read(self, path: str) -> None:
        call = self._stream.tool_use("Read", file_path=path)
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                numbered = "".join(f"{n}\t{line}" for n, line in enumerate(file, 1))
        except OSError as error:
            self._stream.tool_result(call, str(error), is_error=True)
        else:
            self._stream.tool_result(call, numbered)

    def _shell(self, command: str) -> None:
        call = self._stream.tool_use("Bash", command=command)
        status, output = run_shell(command)
        content = f"Exit code {status}\n{output}" if status else output
        self._stream.tool_result(call, content, is_error=bool(status))

    def _wait_for(self, path: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not os.path.exists(path):
            if time.monotonic() > deadline:
                sys.exit(f"scripted agent: gave up waiting for {path}")
            time.sleep(0.02)

    def _leave(self, status: int) -> NoReturn:
        time.sleep(self._linger)
        sys.exit(status)


def main(argv: list[str]) -> None:
    if "--version" in argv:
        put(1, f"{VERSION} (Claude Code)\n")
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    after = dict(itertools.pairwise(argv))
    state, cwd = after.get("--state", ""), os.getcwd()
    prompt = sys.stdin.buffer.read().decode(errors="surrogateescape")
    session = Session(state, after.get("--resume", ""))
    session.follow(prompt)
    if state:
        call = {"argv": argv, "cwd": cwd, "session": session.id, "turn": session.turn}
        call |= {"prompt": prompt, "pid": os.getpid()}
        save(os.path.join(state, "calls.jsonl"), json.dumps(call) + "\n", "ab")

    stream = Stream(session, after.get("--model", "scripted"))
    if not session.known:
        problem = f"No conversation found with session ID: {session.id}"
        put(2, problem + "\n")
        stream.result(
            subtype="error_during_execution",
            errors=[problem],
            startup_failure_reason="resume_target_not_found",
        )
        sys.exit(1)
    try:
        steps = session.take_turn()
    except (OSError, ValueError) as error:
        sys.exit(f"scripted agent: cannot read {session.script}: {error}")
    stream.line("system", subtype="init", cwd=cwd, model=stream.model, claude_code_version=VERSION)
    try:
        Player(stream).play(steps)
    except KeyboardInterrupt:  # claude answers SIGINT with a failed result, and exit 0
        stream.result(subtype="error_during_execution", terminal_reason="aborted_tools")


if __name__ == "__main__":
    main(sys.argv[1:])
