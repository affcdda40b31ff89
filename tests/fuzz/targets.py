"""Each parser that we wrote, as a check that must hold for any bytes, with inputs to start from."""

import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from flywheel import aidlc, config, files, ledger, streams
from flywheel.errors import FlywheelError
from flywheel.factory.briefs import Checkout
from flywheel.factory.log import parse_batch
from flywheel.ledger._state import Folded, Record
from flywheel.protocol import brief, lint, owns, todo
from tests.aidlc import shards

FIXTURES = Path(__file__).parents[2] / "fixtures"
NOW = 1_800_000_000 * ledger.SECOND
STAMP = ledger.format_ts(NOW)


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]


def check_stream(agent, data):
    """Nothing raises, how the chunks fall does not matter, and the ledger takes every event."""
    context = streams.Context(task="t", attempt="r1", adapter=agent, workdir="/work")
    ending, half = streams.Ending(rc=0, now=NOW), len(data) // 2
    events = list(streams.replay([data], context, ending))
    assert events == list(streams.replay([data[:half], data[half:]], context, ending))
    assert [event.kind for event in events].count("finished") == 1
    for event in events:
        ledger.validate(event)
        msgspec.msgpack.encode(ledger.decode(ledger.encode(event, ts=STAMP, prev="")))


def stream_seeds(agent):
    recordings = sorted((FIXTURES / "streams" / agent).glob("*.jsonl"))
    return [path.read_bytes() for path in recordings if path.stat().st_size < 30_000]


def check_limit_message(data):
    """A reset is in the future, and not absurdly far."""
    line = json.dumps({"type": "result", "is_error": True, "result": files.text_of(data)})
    context = streams.Context(task="t", attempt="r1", adapter="claude")
    for event in streams.replay([line.encode()], context, streams.Ending(rc=1, now=NOW)):
        if event.reset_at:
            assert NOW <= ledger.parse_ts(event.reset_at) <= NOW + 41 * 86400 * ledger.SECOND


LIMIT_MESSAGES = [
    b"usage limit reached|1800003600",
    b"You've hit your limit, resets 3pm (America/Los_Angeles)",
    b"5-hour limit reached, resets Feb 3rd, 2027 at 10:30:15 am",
    b"rate limit: try again in about 1 day, 2 hours and 3.5s",
    b"weekly limit: available again on Monday 2027-01-18T09:00:00.5 UTC+05:30",
    b'429 {"resets_at": 1800003600000, "resets_in_seconds": 60} retry tomorrow at 9 p.m. GMT',
]


def check_brief(data):
    """Lint has words for anything, and what it passes can be recorded, matched and run."""
    text, header = files.text_of(data), brief.parse_header(data)
    assert brief.title(text).isprintable()
    brief.has_increment(text, 1)
    checkout = Checkout(FIXTURES, ["streams/README.md"])
    if not any(finding.problem for finding in lint.lint(data, config.Config(), checkout)):
        line = ledger.encode(ledger.Event(kind="planned", header=header), ts=STAMP, prev="")
        assert ledger.decode(line).header == header
        owns.covers(header.owns, "src/a.py")
        assert bool(owns.overlap(header.owns, ("**",))) <= bool(header.owns)
        owns.overlap(header.owns, header.owns)


BRIEFS = [
    b"owns: src/a.py (new), docs/**/*.md, streams/, [a-c]?.{js,ts}\nneeds: a, b\nkind: fix\n"
    b"needs-state: .env (copy)\nneeds-env: KEY\ngate[quiet]: A=1 true && \\\n  ls 'x' | cat\n"
    b"exclusive: db\n\n# TASK: Add it\n\n## Increments\n1. One\n```\ngate: no\n```\n## Checks\n",
    b"---\ntitle: 'T'\nowns:\n  - streams/README.md\n  - !x\ngate: 'true'\nneeds: [a]\n---\nDo.\n",
]


def check_todo(data):
    """Each item has a usable id, and no prose of an item becomes a gate."""
    for item in todo.parse(files.text_of(data)).items:
        assert ledger.is_id(todo.id_for(item.title)) and item.digest
        text = todo.brief_for(item, source="TODO.md", needs=item.needs)
        written = [key for key in item.keys if key.startswith("gate")]
        assert written or not brief.parse_header(text.encode()).gates


TODOS = [
    "# Next\n\n- Group\n  - [ ] Add the `--é` [flag](http://x)\n    owns: a.py,\n    b.py\n"
    "    - **gate:** `true`\n    id: flag\n\n    More.\n1. [x] Done\n2) [ ] Two\n   needs:\n"
    "   - flag\n<!-- - [ ] no -->\n```\n- [ ] no\n```\n> - [ ] quoted\n".encode()
]


def check_ledger_lines(data):
    """A line is refused, or can be folded and cached; one that `log` takes can be read back."""
    records = []
    for line in data.split(b"\n"):
        with suppress(ValueError):
            records.append(Record(len(records), line, ledger.decode(line)))
    state = ledger.State(Folded(), lambda spots: (records[spot] for spot in spots))
    state.absorb(records)
    msgspec.msgpack.decode(msgspec.msgpack.encode(state.folded), type=Folded)
    for unit in state.units():
        ledger.row(unit)
    with suppress(FlywheelError):
        for event in parse_batch(files.text_of(data)):
            ledger.validate(event)
            stored = ledger.decode(ledger.encode(event, ts=STAMP, prev=""))
            assert (stored.task, stored.note, stored.cost) == (event.task, event.note, event.cost)


LEDGER_LINES = [
    b'{"ts":"2027-01-04T18:30:00.5Z","task":"a","kind":"planned","brief":"a.md","owns":["a"],'
    b'"header":{"Owns":null,"Gates":["true"],"QuietGates":[1],"SHA256":"00"}}\n'
    b'{"ts":"2027-01-04T19:30:00+01:00","task":"a","kind":"dispatched","attempt":"r1","model":"m",'
    b'"increment":1,"route":{"model":"m","pick":"p","objective":"o","draw":0.5,'
    b'"scores":[{"model":"m","attempts":1,"score":1}]}}\n'
    b'{"task":"a","kind":"finished","rc":0,"cost":0.25,"tokens":{"input":1,"output":2}}\n',
    b'{"Kind":"note","note":"n","cost":1e3,"limit_utilization":0.5,"rc":1,"tokens":{"input":1}}\n'
    b'{"kind":"goal","goal":{"id":"g","title":"t","status":"active"},"unknown":{"a":[1]}}\n',
]


def check_shard(data):
    """A shard is refused with a reason, or can be verified, listed and drawn."""
    with tempfile.TemporaryDirectory() as folder, suppress(FlywheelError):
        path = Path(folder, shards.INTENT, "audit", "host.md")
        path.parent.mkdir(parents=True)
        path.write_bytes(data)
        msgspec.json.encode(aidlc.verify(path))
        msgspec.json.encode([spans for _, spans in aidlc.timeline(path)])
        msgspec.json.encode([block.fields for block in aidlc.events(path, since="2020-01-01")])


def shard_seeds():
    """Every known event with every field that it may have, a few events to a shard."""
    values = ("1", "a-b", '{"a": ["b", 1]}', "sha256:" + "0" * 64, shards.at(1))
    kinds = list(aidlc.REGISTRY.items())
    return [
        (
            shards.TITLE
            + "".join(
                shards.block(name, second, **dict.fromkeys((*kind.fields, *kind.optional), value))
                for second, (name, kind) in enumerate(kinds[start : start + 6])
            )
        ).encode()
        for start in range(0, len(kinds), 6)
        for value in values
    ]


TARGETS = {
    **{
        agent: Target(partial(check_stream, agent), partial(stream_seeds, agent))
        for agent in ("claude", "codex", "opencode", "pi")
    },
    "limit": Target(check_limit_message, LIMIT_MESSAGES.copy),
    "brief": Target(check_brief, BRIEFS.copy),
    "todo": Target(check_todo, TODOS.copy),
    "ledger": Target(check_ledger_lines, LEDGER_LINES.copy),
    "shard": Target(check_shard, shard_seeds),
}
