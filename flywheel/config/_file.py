"""The config file on disk."""

import json
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from flywheel import files
from flywheel.config._decode import decode
from flywheel.config._schema import Config
from flywheel.errors import FlywheelError

Document = dict[str, Any]

_MAX_BYTES = 1 << 20


class ConfigError(FlywheelError):
    """The config cannot be used. `problems` has a line for each thing that is wrong."""

    def __init__(
        self, problems: Iterable[str], *, what: str = "the config is not valid", fix: str = ""
    ) -> None:
        self.problems = list(problems)
        super().__init__("\n  ".join([f"{what}:", *self.problems]), fix=fix)


def default_document(adapter: str, model: str, variant: str = "") -> Document:
    """A first config, in keys that the Go tool reads too."""
    worker: Document = {"name": "default", "adapter": adapter, "model": model}
    if variant:
        worker["variant"] = variant
    worker["max_parallel"] = 4
    return {"version": 1, "workers": [worker], "limits": {}, "feedback": {"submit": "ask"}}


def from_document(doc: Document) -> Config:
    """Check `doc` and fill in its defaults. Raises ConfigError."""
    config, problems = decode(doc)
    if problems:
        raise ConfigError(problems)
    return config


def load(path: Path) -> Config:
    """The config at `path`, or the defaults if there is no file. Raises ConfigError."""
    document, repeats = _parse(path)
    config, problems = decode(document)
    if repeats or problems:
        fix = "edit the file, or run: flywheel config set KEY VALUE"
        raise _broken(path, repeats + problems, fix=fix)
    return config


def read_document(path: Path) -> Document:
    """The file's JSON as written, with its keys unchecked; the default if there is no file."""
    document, repeats = _parse(path)
    if repeats:
        raise _broken(path, repeats)
    return document


def write_document(path: Path, doc: Document) -> None:
    """Replace the file with `doc`. Raises ConfigError, and writes nothing, if it is not valid."""
    from_document(doc)
    save(path, doc)


def save(path: Path, document: Document) -> None:
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    try:
        # `mcp` may hold secrets, so a file that was made private stays private.
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
        files.replace(path.resolve(), text.encode(errors="backslashreplace"), mode=mode)
    except OSError as error:
        raise FlywheelError(f"cannot write {path}: {error.strerror}") from error


def _parse(path: Path) -> tuple[Document, list[str]]:
    repeats = []

    def build(pairs: list[tuple[str, Any]]) -> Document:
        built: Document = {}
        for key, value in pairs:
            if key in built:
                repeats.append(f'"{key}" is written twice in one object; keep one')
            built[key] = value
        return built

    try:
        with path.open("rb") as file:
            data = files.read_at_most(file, _MAX_BYTES, name="it", fix="shorten or delete it")
        document = json.loads(files.require_text(data, name="it"), object_pairs_hook=build)
    except FileNotFoundError:
        return default_document("claude", "default"), []
    except OSError as error:
        raise ConfigError([str(error.strerror)], what=f"cannot read {path}") from error
    except FlywheelError as error:
        raise _broken(path, [error.problem], fix=error.fix) from error
    except json.JSONDecodeError as error:
        problem = f"line {error.lineno}, column {error.colno}: not JSON: {error.msg}"
        raise _broken(path, [problem]) from error
    except (ValueError, RecursionError) as error:
        raise _broken(path, ["a number is too long, or the nesting too deep"]) from error
    if not isinstance(document, dict):
        raise _broken(path, ["the file must hold one JSON object"])
    return document, repeats


def _broken(
    path: Path, problems: list[str], fix: str = "edit the file, or delete it to get the defaults"
) -> ConfigError:
    return ConfigError(problems, what=f"{path} is not valid", fix=fix)
