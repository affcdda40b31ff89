"""CPU time to read 200 MB of claude's output, in which files are 8 KB (or $FILE_BYTES)."""

import os
import shlex
from functools import partial
from pathlib import Path

from benchmarks._harness import Contender, Failed, Sample, Scratch, pip_package
from benchmarks._streams import lengthen, replay

FILE_BYTES = int(os.environ.get("FILE_BYTES", 8000))

# Answers the SDK's handshake, and then prints the stream.
FAKE_CLAUDE = r"""#!/bin/sh
case $1 in -v | --version) echo '2.1.358 (Claude Code)'; exit;; esac
read -r request
id=$(echo "$request" | sed 's/.*"request_id": *\("[^"]*"\).*/\1/')
echo '{"type":"control_response","response":{"subtype":"success","request_id":'"$id"'}}'
read -r prompt
exec cat %s
"""


def contenders() -> list[Contender]:
    return [
        Contender("flywheel", partial(replay, "claude", file_bytes=FILE_BYTES)),
        Contender("SDK 0.2.205", claude_agent_sdk),
    ]


def claude_agent_sdk(scratch: Scratch) -> Sample:
    scratch.env["PYTHONPATH"] = str(pip_package("claude-agent-sdk", "0.2.205"))
    stream, cli = scratch.path / "stream.jsonl", scratch.bin / "claude"
    steps = lengthen("claude", stream, file_bytes=FILE_BYTES)
    cli.write_text(FAKE_CLAUDE % shlex.quote(str(stream)))
    cli.chmod(0o755)
    reader = Path(__file__).with_name("_sdk_reader.py")
    run = scratch.time("python", "-P", reader, cli, cwd=scratch.path)
    replies, cpu_seconds = run.output.split()[-2:]  # its own, without the fake's
    if int(replies) != steps:
        raise Failed(f"read {replies} of {steps} replies")
    return Sample(float(cpu_seconds), run.peak_mb)
