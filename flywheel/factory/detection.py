"""How a project is installed and tested, as far as its own files say."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from flywheel import files

_TEST_SETS = ("test", "tests", "testing")
_TEST_FILE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test|tests)\.py")
_TEST_REQUIREMENTS = re.compile(
    r"requirements[-_/](?P<a>\w+)\.txt|(?P<b>\w+)[-_/]requirements\.txt"
)
_HOOK_INSTALLER = re.compile(r"husky|lefthook|simple-git-hooks|git config")
_NOT_THE_PROJECT = {"doc", "docs", "example", "examples", "test", "tests", "vendor", "third_party"}


@dataclass(frozen=True)
class Toolchain:
    name: str
    setup: str = ""
    gate: str = ""
    products: tuple[str, ...] = ()  # what its tools leave in a tree, as git's ignore patterns
    program: str = ""  # what must be on PATH


@dataclass
class Detected:
    folder: str = "."
    toolchains: list[Toolchain] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def setup(self) -> str:
        return self._there(" && ".join(t.setup for t in self.toolchains if t.setup))

    @property
    def gates(self) -> list[str]:
        return [self._there(t.gate) for t in self.toolchains if t.gate]

    def _there(self, command: str) -> str:
        if not command or self.folder == ".":
            return command
        return f"cd {shlex.quote('./' + self.folder)} && {command}"


class _Unclear(Exception):
    """The files name a toolchain, but not how to use it."""


class _Folder:
    """The files of one folder that a fresh tree would have."""

    def __init__(self, root: Path, folder: str, tracked: Iterable[str]) -> None:
        prefix = "" if folder == "." else f"{folder}/"
        self._path = root / folder
        self.names = {name.removeprefix(prefix) for name in tracked if name.startswith(prefix)}

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def text(self, *names: str) -> str:
        paths = (self._path / name for name in names if name in self)
        return "\n".join(files.text_of(path.read_bytes()) for path in paths if path.is_file())

    def parsed(self, name: str, parse: Callable[[str], Any]) -> Any:
        try:
            return parse(self.text(name)) if name in self else {}
        except ValueError as error:
            raise _Unclear(f"{name} cannot be read ({error})") from error


def detect(root: Path, start: str, tracked: Collection[str]) -> Detected:
    """The outermost project between the root and the folder `start`, or the only one below."""
    downwards = [*map(str, reversed(PurePosixPath(start).parents)), start]
    found = [_look_in(root, folder, tracked) for folder in downwards]
    if best := next((one for one in found if one.gates), None):
        return best
    folders = {
        str(path.parent)
        for path in map(PurePosixPath, tracked)
        if path.name in _MARKERS
        and 2 <= len(path.parts) <= 3
        and not any(part in _NOT_THE_PROJECT or part[0] == "." for part in path.parts)
    }
    below = [one for folder in sorted(folders) if (one := _look_in(root, folder, tracked)).gates]
    best = next((one for one in found if one.toolchains or one.doubts), Detected())
    if len(below) == 1 and not best.toolchains:
        return below[0]
    if below:
        names = ", ".join(one.folder for one in below[:8])
        best.doubts.append(f"there are projects in {names}; run init in the folder that you mean")
    return best


def _look_in(root: Path, folder: str, tracked: Collection[str]) -> Detected:
    here, detected = _Folder(root, folder, tracked), Detected(folder)
    for recognise in (_python, _node, _rust, _go):
        try:
            detected.toolchains += filter(None, [recognise(here)])
        except _Unclear as doubt:
            detected.doubts.append(str(doubt))
    makefile = here.text("GNUmakefile", "makefile", "Makefile")
    if not detected.gates and re.search(r"^([\w.-]+ +)*test( +[\w.-]+)* *:(?!:?=)", makefile, re.M):
        detected.toolchains.append(Toolchain("make", gate="make test", program="make"))
    return detected


def _python(here: _Folder) -> Toolchain | None:
    pyproject = here.parsed("pyproject.toml", tomllib.loads)
    is_package = (
        bool(_table(pyproject, "project") or _table(pyproject, "build-system"))
        or "setup.py" in here
    )
    uses_poetry = "poetry.lock" in here or bool(_table(pyproject, "tool", "poetry"))
    by_purpose: dict[str, list[str]] = {}
    for match in filter(None, map(_TEST_REQUIREMENTS.fullmatch, sorted(here.names))):
        by_purpose.setdefault(match["a"] or match["b"], []).append(match[0])
    requirements = ["requirements.txt"] if "requirements.txt" in here else []
    requirements += [name for purpose in _for_tests(by_purpose) for name in by_purpose[purpose]]
    if not (is_package or uses_poetry or requirements):
        return None

    extras = _table(pyproject, "project", "optional-dependencies") or _setuptools_extras(here)
    groups = _table(pyproject, "dependency-groups")
    gate = _python_gate(here)
    if "uv.lock" in here:
        words = ["uv sync --locked"]
        words += ["--all-packages"] if _table(pyproject, "tool", "uv", "workspace") else []
        words += [f"--extra {name}" for name in _for_tests(extras)]
        words += [f"--group {name}" for name in _for_tests(groups)]
        tool, lock = "uv", here.text("uv.lock")
    elif uses_poetry:
        words = ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"]
        words += [f"--extras {name}" for name in _for_tests(extras)]
        groups = groups | _table(pyproject, "tool", "poetry", "group")
        words += [f"--with {name}" for name in _for_tests(groups)]
        tool, lock = "poetry", here.text("poetry.lock", "pyproject.toml")
    else:
        # Afresh each time, as pip never removes a dependency that a manifest has dropped.
        words = ["python3 -m venv --clear .venv &&"]
        words += [".venv/bin/python -m pip install 'pip>=25.1' &&"] if _for_tests(groups) else []
        words += [".venv/bin/python -m pip install"]
        if is_package:
            chosen = ",".join(_for_tests(extras))
            words += ["-e", shlex.quote(f".[{chosen}]" if chosen else ".")]
        words += [f"--group {name}" for name in _for_tests(groups)]
        words += [f"-r {shlex.quote(name)}" for name in requirements]
        words += ["pytest"] if "pytest" in gate else []
        tool, lock = "pip", "pytest"
    if "pytest" in gate and "pytest" not in lock:
        gate = ""
    products = (".venv/", "__pycache__/", "*.egg-info/")
    program = "python3" if tool == "pip" else tool
    return Toolchain(f"Python ({tool})", " ".join(words), gate, products, program)


def _python_gate(here: _Folder) -> str:
    settings = here.text("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt")
    if "manage.py" in here and "pytest" not in settings and "pytest.ini" not in here:
        return "python manage.py test"
    has_tests = "pytest.ini" in here or "[tool.pytest" in settings
    return "python -m pytest" if has_tests or any(map(_TEST_FILE.fullmatch, here.names)) else ""


def _setuptools_extras(here: _Folder) -> list[str]:
    section = here.text("setup.cfg").partition("[options.extras_require]")[2].partition("\n[")[0]
    argument = here.text("setup.py").partition("extras_require")[2]
    return re.findall(r"^(\w+) *=", section, re.M) + re.findall(r"""["'](\w+)["'] *:""", argument)


def _for_tests(names: Collection[str]) -> list[str]:
    """The sets of dependencies that tests need: those named for them, or else `dev`."""
    return [name for name in _TEST_SETS if name in names] or (["dev"] if "dev" in names else [])


def _node(here: _Folder) -> Toolchain | None:
    if "package.json" not in here:
        return None
    package = here.parsed("package.json", json.loads)
    declared = str(_table(package).get("packageManager", "")).partition("@")[0]
    locked = {tool for name, tool in _NODE_LOCKS.items() if name in here}
    if declared in _NODE_LOCKS.values():
        tool = declared
    elif len(locked) > 1:
        raise _Unclear(f"there are lockfiles of {' and '.join(sorted(locked))}")
    else:
        tool = next(iter(locked), "pnpm" if "pnpm-workspace.yaml" in here else "npm")
    frozen, free = _NODE_INSTALLS["berry" if tool == "yarn" and ".yarnrc.yml" in here else tool]

    scripts = _table(package, "scripts")
    gate = ""
    if "no test specified" not in str(scripts.get("test", "no test specified")):
        gate = "bun run test" if tool == "bun" else f"{tool} test"
    elif _members_have_tests(here):
        if tool == "npm" and "workspaces" in package:
            gate = "npm test --workspaces --if-present"
        elif tool == "pnpm" and "pnpm-workspace.yaml" in here:
            gate = "pnpm --recursive test"
    # An install builds the package, but does not run again for each change to its sources.
    if gate and "prepare" in scripts and not _HOOK_INSTALLER.search(str(scripts["prepare"])):
        gate = f"{tool} run prepare && {gate}"
    setup = frozen if tool in locked else free
    return Toolchain(f"Node ({tool})", setup, gate, ("node_modules/",), tool)


def _members_have_tests(here: _Folder) -> bool:
    members = (name for name in here.names if name.endswith("/package.json"))
    return any(re.search(r'"test"\s*:', here.text(name)) for name in members)


def _rust(here: _Folder) -> Toolchain | None:
    if "Cargo.toml" not in here:
        return None
    manifest = here.parsed("Cargo.toml", tomllib.loads)
    gate = "cargo test --workspace" if "workspace" in manifest else "cargo test"
    setup = "cargo fetch --locked" if "Cargo.lock" in here else ""
    products = ("target/",) if setup else ("target/", "Cargo.lock")
    return Toolchain("Rust", setup, gate, products, "cargo")


def _go(here: _Folder) -> Toolchain | None:
    if "go.mod" not in here:
        return None
    return Toolchain("Go", "go mod download", "go test ./...", program="go")


def _table(document: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


_MARKERS = {
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "package.json",
    "Cargo.toml",
    "go.mod",
}
_NODE_LOCKS = {
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
# With a lockfile, and without one.
_NODE_INSTALLS = {
    "npm": ("npm ci --no-audit --no-fund", "npm install --no-package-lock --no-audit --no-fund"),
    "pnpm": ("pnpm install --frozen-lockfile", "pnpm install --no-lockfile"),
    "yarn": ("yarn install --frozen-lockfile", "yarn install --no-lockfile"),
    "berry": ("yarn install --immutable", "yarn install"),
    "bun": ("bun install --frozen-lockfile", "bun install --no-save"),
}
