"""Settings by dotted key, as text: `config get`, `config set` and `config show`."""

import json
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from flywheel.config._decode import Shape, decode, keys_of
from flywheel.config._duration import Duration
from flywheel.config._file import ConfigError, Document, read_document, save
from flywheel.config._schema import Config, Lease, Worker
from flywheel.config._values import Mark, hint
from flywheel.errors import FlywheelError

Steps = list[str | int]


def show(config: Config) -> Document:
    """Every setting in force, as a JSON document that loads to the same config."""
    document = _written_out(config)
    # These two are off when absent, and have no value that says so.
    if not config.controller.health_stale:
        del document["controller"]["health_stale"]
    for worker in document["workers"]:
        if not worker["routing"]["candidates"]:
            del worker["routing"]
    return document


def get(config: Config, dotted_key: str) -> str:
    """The value in force, in the form that `set_key` takes."""
    value: Any = _written_out(config)
    steps, shape = _locate(value, dotted_key)
    for step in steps:
        value = value[step]
    if value is None or isinstance(value, str):
        return value or ""
    if shape.type is float and value.is_integer():
        return str(int(value))
    if shape.type is tuple and shape.item:
        if Mark.ARGV in shape.notes:
            return shlex.join(value)
        if Mark.COMMAS in shape.notes:
            return ",".join(map(_label, value) if shape.item.is_section else value)
        if not shape.item.is_section:
            return ";;".join(value)
    return json.dumps(value, ensure_ascii=False)


def set_key(path: Path, dotted_key: str, text: str) -> None:
    """Change one key in the file; empty text removes it.

    Raises FlywheelError, and writes nothing, if that would add a problem. Problems elsewhere
    may remain, or a file with two of them could never be repaired.
    """
    document = read_document(path)
    _, before = decode(document)
    text = text.strip()
    steps, shape = _locate(document, dotted_key, removing=not text)
    if text:
        parent = _dig(document, steps)
        old = parent.get(steps[-1]) if isinstance(parent, dict) else None
        parent[steps[-1]] = _from_text(dotted_key, shape, text, old)
    else:
        _remove(document, steps)
    if isinstance(lease := document.get("lease"), dict) and steps[0] == "lease":
        # The protocol wants both keys or neither.
        document["lease"] = _written_out(Lease()) | lease

    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)[1:]
    own = (f"{key}:", f"{key}.", f"{key}[")
    _, after = decode(document)
    if problems := [line for line in after if line not in before or line.startswith(own)]:
        raise ConfigError(problems, what=f"{dotted_key} was not changed")
    save(path, document)


def _written_out(section: Config | Lease) -> Document:
    # Through JSON, so that tuples come back as lists.
    document: Document = json.loads(json.dumps(to_builtins(section, enc_hook=str)))
    return document


def _label(entry: Any) -> Any:
    """What an entry of a list of objects goes by: the key that its section declares first."""
    if isinstance(entry, dict):
        return entry.get("name") or entry.get("persona") or entry.get("model")
    return None


def _locate(document: Document, key: str, *, removing: bool = False) -> tuple[Steps, Shape]:
    """The way to `key` through `document`, and what belongs there."""
    parts = re.sub(r"\[([0-9]+)\]", r".\1", key).split(".")
    misplaced = removing and parts[0] in document
    if parts[0] in keys_of(Worker) and not misplaced:
        parts = ["workers", "0", *parts]
    steps: Steps = []
    shape = Shape.of(Config)
    node: Any = document
    for depth, part in enumerate(parts, 1):
        if shape.is_section:
            node = node if isinstance(node, dict) else {}
            shapes = keys_of(shape.type)
            if part in shapes:
                shape = shapes[part]
            elif removing and part in node and depth == len(parts):
                shape = Shape.of(Any)  # a misspelt key, on its way out
            else:
                raise FlywheelError(f'unknown config key "{key}"', fix=hint(part, shapes))
            steps.append(part)
            node = node.get(part)
        elif shape.type is tuple and shape.item and shape.item.is_section:
            index = _index(node if isinstance(node, list) else [], part, key)
            steps.append(index)
            shape, node = shape.item, node[index]
        else:
            whole = ".".join(parts[: depth - 1])
            raise FlywheelError(f'unknown config key "{key}"', fix=f"get or set {whole} as a whole")
    return steps, shape


def _index(entries: list[Any], part: str, key: str) -> int:
    labels = [str(_label(entry)) for entry in entries]
    for names in (labels, [str(index) for index in range(len(entries))]):
        if part in names:
            return names.index(part)
    raise FlywheelError(f'{key}: the config has no entry named "{part}"', fix=hint(part, labels))


def _dig(document: Document, steps: Steps) -> Any:
    """The container of the last step, made if need be."""
    node: Any = document
    for step, following in pairwise(steps):
        held = node.get(step) if isinstance(node, dict) else node[step]
        if isinstance(following, str) and not isinstance(held, dict):
            node[step] = {}
        node = node[step]
    return node


def _remove(document: Document, steps: Steps) -> None:
    parent = _dig(document, steps)
    with suppress(KeyError):
        del parent[steps[-1]]
    if not parent and len(steps) > 1:
        _remove(document, steps[:-1])


def _from_text(key: str, shape: Shape, text: str, old: Any) -> Any:
    """The JSON value that `text` stands for. Text that fits no type is left for `decode`."""
    if shape.type in (str, Duration):
        return text
    with suppress(ValueError, RecursionError):
        value = json.loads(text.lower() if shape.type is bool else text)
        if shape.type is not tuple or isinstance(value, list):
            return value
    if shape.type is not tuple or not shape.item:
        return text
    if Mark.ARGV in shape.notes:
        try:
            return shlex.split(text)
        except ValueError as error:
            raise FlywheelError(f"{key}: {error}", fix="quote it as for a shell") from error
    separator = r",|;;\s*|\n\s*" if Mark.COMMAS in shape.notes else r";;\s*|\n\s*"
    entries = [entry.strip() for entry in re.split(separator, text)]
    if not shape.item.is_section:
        return entries
    if Mark.COMMAS not in shape.notes:
        raise FlywheelError(f"{key} takes a JSON list of objects", fix=f"or set {key}.NAME.KEY")
    # An entry that stays in the list keeps its other keys.
    kept = {str(_label(entry)): entry for entry in old} if isinstance(old, list) else {}
    first_key = next(iter(keys_of(shape.item.type)))
    return [kept.get(entry, {first_key: entry}) for entry in entries]
