"""Shards written by hand, without the code under test."""

import json

TITLE = "# AI-DLC Audit Log\n"
INTENT = "aidlc/spaces/default/intents/260701-report"


def at(second):
    return f"2026-07-01T00:{second // 60:02}:{second % 60:02}Z"


def block(event, second=0, **fields):
    """An underscore in a key is a space."""
    lines = "".join(f"**{key.replace('_', ' ')}**: {value}\n" for key, value in fields.items())
    return f"\n## Heading\n**Timestamp**: {at(second)}\n**Event**: {event}\n{lines}\n---\n"


def add(path, *blocks):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write((("" if file.tell() else TITLE) + "".join(blocks)).encode())
    return path


def objects(result):
    return [json.loads(line) for line in result.out.split("\n") if line]
