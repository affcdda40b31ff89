"""Long agent streams, made of recorded ones, and the CPU time that `flywheel replay` takes."""

import json
import re
from pathlib import Path

from benchmarks._harness import Failed, Sample, Scratch

ROOT = Path(__file__).parents[1]
SIZE = 200_000_000
# By agent: the lines that open and close its `clean` recording, and the steps between them.
_SHAPES = {"claude": (1, 1, 4), "codex": (3, 1, 5), "opencode": (0, 0, 4), "pi": (2, 1, 4)}
# What the recording writes and reads. Real files are longer.
_CONTENTS = re.compile(rb'print\(\\"hello\\"\)\\n|# demo\\n')
_SOURCE = ROOT / "benchmarks" / "_harness.py"


def lengthen(agent: str, path: Path, *, file_bytes: int) -> int:
    """Repeat a recording's middle, with files of this size. Returns the number of steps."""
    lines = (ROOT / "fixtures/streams" / agent / "clean.jsonl").read_bytes().splitlines(True)
    opening, closing, steps = _SHAPES[agent]
    end = len(lines) - closing
    source = _SOURCE.read_text()
    content = json.dumps((source * (file_bytes // len(source) + 1))[:file_bytes])[1:-1].encode()
    middle = _CONTENTS.sub(lambda _: content, b"".join(lines[opening:end]))
    rounds = SIZE // len(middle)
    with path.open("wb") as file:
        file.writelines(lines[:opening])
        for n in range(rounds):
            file.write(middle.replace(b'"msg_', b'"msg_%d' % n))  # claude's steps go by id
        file.writelines(lines[end:])
    return rounds * steps


def replay(agent: str, scratch: Scratch, *, file_bytes: int) -> Sample:
    stream = scratch.path / "stream.jsonl"
    steps = lengthen(agent, stream, file_bytes=file_bytes)
    run = scratch.time("flywheel", "replay", stream, "--adapter", agent, "--json", cwd=scratch.path)
    end = next(e for e in map(json.loads, run.output.splitlines()) if e["kind"] == "finished")
    if (end["reason"], end["steps"]) != ("stop", steps):
        raise Failed(f"read {end['steps']} of {steps} steps, and ended with {end['reason']}")
    return Sample(run.cpu_seconds, run.peak_mb)
