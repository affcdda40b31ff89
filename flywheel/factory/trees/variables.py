"""The variables that make a tree's commands use the tree's own tools and code."""

import os
import re
import shlex
from functools import cache
from pathlib import Path

from flywheel.runtime import Environment

_BINS = (".venv/bin", "node_modules/.bin")
_SEARCH_PATHS = ("PYTHONPATH", "NODE_PATH", "MYPYPATH")
_CD = re.compile(r"""\(?cd ((?:'[^']*'|"[^"$]*"|[\w./-])+) *&&""")


def own_tools(root: Path, tree: Path, setup: str) -> Environment:
    """How the commands of `tree` must differ from those of the root checkout."""
    folders = tool_folders(tree, setup)
    venv = next((str(f / ".venv") for f in folders if (f / ".venv").is_dir()), "")
    environments, scripts = _roots_part(root, os.environ.get("PATH", ""))
    variables = {
        name: os.pathsep.join(_moved(entry, root, tree) for entry in value.split(os.pathsep))
        for name in _SEARCH_PATHS
        if (value := os.environ.get(name))
    }
    moved = tuple(_moved(entry, root, tree) for entry in scripts)
    roots = Environment(set=variables, path_first=moved, path_without=environments)
    return roots | tools_in(folders, venv)


def tool_folders(tree: Path, setup: str) -> list[Path]:
    """Where `setup` may put the tree's environments."""
    if changes_folder := _CD.match(setup):
        return [tree / "".join(shlex.split(changes_folder[1])), tree]
    return [tree]


def tools_in(folders: list[Path], venv: str) -> Environment:
    return Environment(
        set={"VIRTUAL_ENV": venv} if venv else {},
        defaults={"PIP_REQUIRE_VIRTUALENV": "1"},
        unset=("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"),
        path_first=tuple(str(folder / name) for folder in folders for name in _BINS),
    )


def pip_fence(root: Path, tree: Path, tools: Environment) -> Environment:
    """Keeps an agent whose tree has no virtual environment from installing into the user's."""
    if tree == root or "VIRTUAL_ENV" in tools.set:
        return Environment()
    return Environment(set={"PIP_PYTHON": str(tree / ".venv")})


@cache
def _roots_part(root: Path, path: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The entries of PATH that lie in the root: those of installed packages, and the others."""
    inside = [entry for entry in path.split(os.pathsep) if _within(entry, root)]
    installed = tuple(
        entry
        for entry in inside
        if "node_modules" in Path(entry).parts or (Path(entry).parent / "pyvenv.cfg").exists()
    )
    return installed, tuple(entry for entry in inside if entry not in installed)


def _within(entry: str, root: Path) -> bool:
    return os.path.isabs(entry) and Path(os.path.realpath(entry)).is_relative_to(root)


def _moved(entry: str, root: Path, tree: Path) -> str:
    return str(tree / Path(entry).resolve().relative_to(root)) if _within(entry, root) else entry
