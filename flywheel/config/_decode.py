"""From a JSON document to a Config, collecting every problem on the way.

msgspec's own decoder stops at the first mistake, and a person would sooner fix them all at once.
"""

import json
import re
from functools import cache
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from msgspec.structs import fields

from flywheel.config._checks import conflicts
from flywheel.config._duration import Duration, parse_duration
from flywheel.config._schema import Config, Section
from flywheel.config._values import Mark, hint

_EXPECTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    Duration: 'a duration in quotes, such as "90s"',
    tuple: "a list",
    dict: "an object",
}


class Shape(NamedTuple):
    """An annotation of the schema, taken apart."""

    type: Any  # a Section, or a key of _EXPECTED
    item: "Shape | None"  # what a list or a map holds
    notes: tuple[Any, ...]  # marks and checks
    optional: bool

    @classmethod
    def of(cls, annotation: Any) -> "Shape":
        notes: list[Any] = []
        if get_origin(annotation) is Annotated:
            annotation, *notes = get_args(annotation)
        if optional := get_origin(annotation) in (Union, UnionType):
            annotation = get_args(annotation)[0]
        origin, args = get_origin(annotation), get_args(annotation)
        item = cls.of(args[1] if origin is dict else args[0]) if origin else None
        return cls(origin or annotation, item, tuple(notes), optional)

    @property
    def is_section(self) -> bool:
        return self.type is not Any and issubclass(self.type, Section)


@cache
def keys_of(section: type[Section]) -> dict[str, Shape]:
    return {field.name: Shape.of(field.type) for field in fields(section)}


def decode(document: object) -> tuple[Config, list[str]]:
    """The config and its problems. Where a value is wrong, its default stands in."""
    decoder = _Decoder()
    config = decoder.value(Shape.of(Config), document, "") or Config()
    wrong = tuple(decoder.problems)
    for key, problem in conflicts(config):
        # A conflict with a stand-in would only echo the mistake that put it there.
        if not any(key == at or key.startswith((f"{at}.", f"{at}[")) for at in wrong):
            decoder.problems.setdefault(key, problem)
    return config, [f"{key or 'the config'}: {text}" for key, text in decoder.problems.items()]


class _Decoder:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}

    def value(self, shape: Shape, raw: Any, key: str) -> Any:
        """The typed value, or None once its problem is noted."""
        try:
            value = self._convert(shape, raw, key)
        except ValueError as error:
            self.problems[key] = str(error)
            return None
        for check in shape.notes:
            if callable(check) and (problem := check(value)):
                self.problems[key] = problem
                return None
        return value

    def _convert(self, shape: Shape, raw: Any, key: str) -> Any:
        kind, item = shape.type, shape.item
        if kind is Any:
            return raw
        if shape.is_section and isinstance(raw, dict):
            return self._section(kind, raw, f"{key}." if key else "")
        if kind is tuple and item and isinstance(raw, list | tuple):
            entries = (self.value(item, entry, f"{key}[{n}]") for n, entry in enumerate(raw))
            # A wrong entry keeps its place, so that later ones are reported by their true index.
            return tuple(item.type() if entry is None else entry for entry in entries)
        if kind is dict and item and isinstance(raw, dict):
            return {name: self.value(item, entry, f"{key}.{name}") for name, entry in raw.items()}
        if kind is Duration and isinstance(raw, str):
            return parse_duration(raw)
        if kind is str and isinstance(raw, str):
            if not raw.isprintable() and re.search("[\0\ud800-\udfff]", raw):
                raise ValueError("holds a NUL or a broken Unicode character")
            return raw
        if kind is bool and isinstance(raw, bool):
            return raw
        if kind in (int, float) and type(raw) in (int, kind):
            if not abs(raw) < 2**63:  # written so that NaN fails too
                raise ValueError("is out of range")
            return kind(raw)
        raise ValueError(f"must be {_EXPECTED.get(kind, 'an object')}, not {_describe(raw)}")

    def _section(self, section: type[Section], raw: dict[str, Any], prefix: str) -> Section:
        shapes = keys_of(section)
        values = {}
        for name, written in raw.items():
            if name not in shapes:
                self.problems[prefix + name] = f"unknown key; {_key_hint(name, section)}"
            elif not _is_unset(shapes[name], written):
                values[name] = self.value(shapes[name], written, prefix + name)
        for name, shape in shapes.items():
            if Mark.REQUIRED in shape.notes and name not in values:
                needs = "needs at least one entry" if shape.type is tuple else "is required"
                self.problems[prefix + name] = needs
        return section(**{name: value for name, value in values.items() if value is not None})


def _is_unset(shape: Shape, raw: Any) -> bool:
    """Whether `raw` is one of the ways in which the Go tool writes "use the default"."""
    if shape.type in (str, Duration):
        return raw in (None, "")
    if shape.type in (tuple, dict) and not shape.optional:
        return raw in (None, [] if shape.type is tuple else {})
    if Mark.ZERO_IS_DEFAULT in shape.notes and type(raw) in (int, shape.type):
        return bool(raw == 0)
    return raw is None


def _key_hint(name: str, section: type[Section]) -> str:
    if section is Config:
        for home, shape in keys_of(Config).items():
            inner = shape.item or shape
            if inner.is_section and name in keys_of(inner.type):
                return f'it belongs under "{home}"'
    return hint(name, keys_of(section))


def _describe(raw: Any) -> str:
    if isinstance(raw, dict | list):
        return "an object" if isinstance(raw, dict) else "a list"
    return json.dumps(raw, default=repr)[:60]
