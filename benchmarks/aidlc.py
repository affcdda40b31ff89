"""`aidlc verify` of 100,000 blocks, and of ten times as many."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count, islice

from benchmarks._harness import Contender, Failed, Sample, Scratch

START = datetime(2026, 7, 1, tzinfo=UTC)
RECORD = "aidlc/spaces/default/intents/260701-bench"


def contenders() -> list[Contender]:
    return [Contender(f"{size:,}", partial(verify, size)) for size in (100_000, 1_000_000)]


def verify(size: int, scratch: Scratch) -> Sample:
    shard = scratch.path / RECORD / "audit/host-0123456789ab.md"
    shard.parent.mkdir(parents=True)
    with shard.open("w") as file:
        file.write("# AI-DLC Audit Log\n")
        file.writelines(islice(blocks(), size))
    sample = scratch.time("flywheel", "aidlc", "verify", "aidlc", cwd=scratch.path)
    report = scratch.run("flywheel", "aidlc", "verify", "aidlc", "--json", cwd=scratch.path)
    if (read := json.loads(report)["blocks"]) != size:
        raise Failed(f"{read} of {size} blocks were read")
    return sample


def blocks() -> Iterator[str]:
    for number, (event, fields) in enumerate(rows()):
        time = f"{START + timedelta(seconds=number * 2 // 5):%Y-%m-%dT%H:%M:%SZ}"
        lines = {"Timestamp": time, "Event": event} | fields
        body = "".join(f"**{key}**: {value}\n" for key, value in lines.items())
        yield f"\n## {event.replace('_', ' ').title()}\n{body}\n---\n"


def rows() -> Iterator[tuple[str, dict[str, str]]]:
    """As in real trails, two rows in three are a sensor's."""
    fires = count()
    yield "WORKFLOW_STARTED", {"Scope": "feature", "Request": "Add a report"}
    for number in count():
        stage = f"stage-{number}"
        output = f"{RECORD}/construction/{stage}/plan.md"
        yield "STAGE_STARTED", {"Stage": stage, "Agent": "aidlc-developer-agent"}
        for _ in range(20):
            yield "ARTIFACT_UPDATED", {"Tool": "Edit", "File": output, "Context": stage}
            sensor = {"Fire id": f"{next(fires):08x}", "Sensor ID": "required-sections"}
            sensor |= {"Stage slug": stage, "Output path": output}
            yield "SENSOR_FIRED", sensor
            yield "SENSOR_PASSED", sensor | {"Duration ms": "884"}
        yield "STAGE_AWAITING_APPROVAL", {"Stage": stage}
        yield "HUMAN_TURN", {}
        yield "GATE_APPROVED", {"Stage": stage, "User Input": "Approve"}
        yield "STAGE_COMPLETED", {"Stage": stage, "Details": "approved by gate"}
