"""A reply of the model, whatever the API."""

import uuid
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


@dataclass
class Call:
    name: str
    input: Json | str  # a string only for free-form tools (codex apply_patch)
    id: str = field(default_factory=lambda: new_id("call"))


@dataclass
class Reply:
    model: str
    text: str
    calls: list[Call]
    capped: bool
    usage: dict[str, int]
