"""Serve the scripted model over HTTP, and print its address once it listens."""

import argparse
import hashlib
import json
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .formats import FORMATS, chat
from .reply import Json, Reply
from .steps import (
    DEFAULT_USAGE,
    ScriptError,
    build_reply,
    from_model,
    load_step,
    offered_tools,
    position,
)

SESSION_HEADERS = ("x-claude-code-session-id", "session-id", "session_id", "x-session-affinity")
ERROR_TYPES = {400: "invalid_request", 401: "authentication", 429: "rate_limit", 529: "overloaded"}


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, log: Path | None) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.log = log
        self.lock = threading.Lock()
        self.failures: Counter[tuple[str, str, int]] = Counter()

    def should_fail(self, key: tuple[str, str, int], times: int | None) -> bool:
        if times is None:
            return True
        with self.lock:
            self.failures[key] += 1
            return self.failures[key] <= times

    def record(self, entry: Json) -> None:
        if self.log:
            with self.lock, self.log.open("a", encoding="utf-8") as out:
                out.write(json.dumps({"time": time.time()} | entry) + "\n")

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], ConnectionError):  # killed agents just hang up
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.server.record({"method": self.command, "path": self.path})
        self.send_json(200, {"object": "list", "data": [], "models": []})

    do_HEAD = do_GET

    def do_POST(self) -> None:
        route = self.path.partition("?")[0]
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if route.endswith("/count_tokens"):
                self.send_json(200, {"input_tokens": DEFAULT_USAGE["input"]})
            elif name := next((name for name in FORMATS if route.endswith(name)), None):
                self.play(body, FORMATS[name])
            else:
                self.fail({"status": 404, "message": f"no such route: {route}"})
        except (ScriptError, AttributeError, KeyError, TypeError, ValueError, re.error) as error:
            self.fail({"status": 400, "message": f"scripted_model: {error!r}"})

    def play(self, body: Json, render: Callable[[Reply], tuple[Json, list[Json]]]) -> None:
        items = body.get("messages") or body["input"]
        tools = offered_tools([body, *items])
        script, index = position(items) if tools else (None, 0)
        self.server.record({"path": self.path, "script": script, "step": index, "body": body})
        step = load_step(script, index, json.dumps(items)) if script else {}
        time.sleep(step.get("hang", 0))
        if error := step.get("error"):
            key = (self.session(items), str(script), index)
            if self.server.should_fail(key, error.get("times")):
                self.fail(error)
                return
        whole, events = render(build_reply(step, tools, body.get("model", "scripted")))
        if not body.get("stream"):
            self.send_json(200, whole, step.get("headers"))
            return
        if render is chat:
            stream = "".join(f"data: {json.dumps(e)}\n\n" for e in events) + "data: [DONE]\n\n"
        else:
            stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self.send(200, "text/event-stream", stream, step.get("headers"))

    def session(self, items: list[Json]) -> str:
        """Tells concurrent agents apart: their session header, else their conversation."""
        named = next((self.headers[h] for h in SESSION_HEADERS if h in self.headers), None)
        stable = items[:2] + [item for item in items if from_model(item)]  # survives a resume
        return named or hashlib.sha256(json.dumps(stable).encode()).hexdigest()

    def fail(self, error: Json) -> None:
        status = error.get("status", 500)
        message = error.get("message", f"scripted HTTP {status}")
        detail = {"type": f"{ERROR_TYPES.get(status, 'api')}_error", "message": message}
        body = error.get("body", {"type": "error", "error": detail})
        self.send_json(status, body, error.get("headers"))

    def send_json(self, status: int, body: Json, headers: Json | None = None) -> None:
        self.send(status, "application/json", json.dumps(body), headers)

    def send(self, status: int, content_type: str, text: str, headers: Json | None) -> None:
        payload, now = text.encode(), int(time.time())
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(payload)))
        for name, value in (headers or {}).items():
            self.send_header(
                name, re.sub(r"\{now\+(\d+)\}", lambda m: str(now + int(m[1])), str(value))
            )
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(payload)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument("--log", type=Path, help="append every request body to this JSONL file")
    args = parser.parse_args()
    with Server(args.port, args.log) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
