"""Installs: commands whose result follows from a tree's manifests, and so need not be repeated."""

import os
import re
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec

from flywheel import files
from flywheel.repo import Worktree

ENVIRONMENTS = (".venv", "node_modules")

_MANIFEST = re.compile(
    r"""(.*/)?(
        pyproject\.toml | setup\.(py|cfg) | (uv|poetry|pdm|Pipfile)\.lock | Pipfile | uv\.toml
      | \.python-version | [^/]*(requirements|constraints)[^/]*\.(txt|in) | requirements/[^/]*
      | package(-lock)?\.json | npm-shrinkwrap\.json | pnpm-(lock|workspace)\.yaml | yarn\.lock
      | bun\.lockb? | \.npmrc | \.yarnrc(\.yml)? | patches/[^/]*\.patch
      | Cargo\.(toml|lock) | go\.(mod|sum|work) | Gemfile(\.lock)? | composer\.(json|lock)
    )""",
    re.VERBOSE,
)
# An editable install follows Python sources by itself, but compiles these only once.
_COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs")
_INSTALL_STEP = re.compile(
    r"""cd\ ('[^']*'|"'"|[\w./-])+
      | python3\ -m\ venv\ --clear\ \.venv
      | \.venv/bin/python\ -m\ pip\ install(\ -e\ ('[^']*'|\.) | \ -r\ \S+ | \ --group\ \w+
                                           | \ pytest | \ 'pip>=[\d.]+')+
      | ( uv\ sync | (POETRY_\w+=true\ )?poetry\ install | npm\ ci | (npm|pnpm|yarn|bun)\ install
        | cargo\ fetch | go\ mod\ download )(\ [\w-]+)*
    """,
    re.VERBOSE,
)
_OFFLINE = {
    "pnpm-lock.yaml": "pnpm install --offline --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile --offline",
    "package-lock.json": "npm ci --prefer-offline --no-audit",
    "npm-shrinkwrap.json": "npm ci --prefer-offline --no-audit",
}


def is_manifest(path: str) -> bool:
    """Whether the file says what gets installed. Lockfiles count."""
    return _MANIFEST.fullmatch(path) is not None


def is_install(command: str) -> bool:
    """Whether `command` does nothing but install, in one of the ways that `init` detects."""
    return all(_INSTALL_STEP.fullmatch(step) for step in command.split(" && "))


def offline_install(tree: Path) -> tuple[str, str] | None:
    """The lockfile and the command behind `needs-state: PATH (install)`."""
    for lockfile, command in _OFFLINE.items():
        if (tree / lockfile).is_file():
            is_berry = lockfile == "yarn.lock" and (tree / ".yarnrc.yml").exists()
            return lockfile, "yarn install --immutable" if is_berry else command
    return None


class _Record(msgspec.Struct):
    inputs: dict[str, str] = {}  # command -> the digest of the manifests that it last installed
    products: set[str] = set()


class Installed:
    """What has been installed in one tree. The record lives, and goes, with the tree."""

    def __init__(self, tree: Worktree) -> None:
        self._tree, self._file = tree, tree.git_dir / "flywheel-installed.json"
        self._record = _Record()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._record = msgspec.json.decode(self._file.read_bytes(), type=_Record)

    @property
    def products(self) -> set[str]:
        return self._record.products

    async def is_current(self, command: str) -> bool:
        return (
            command in self._record.inputs
            and all(os.path.lexists(self._tree.path / name) for name in self.products)
            and self._record.inputs[command] == await digest_of_manifests(self._tree, command)
        )

    async def begin(self) -> set[str]:
        """Forget the last install, which the next may wreck. Returns what `finish` needs."""
        self._save(_Record(products=self.products))
        return await self._untracked() - self.products

    async def finish(self, command: str, others: set[str]) -> None:
        digest = await digest_of_manifests(self._tree, command)
        # Two installs of the same manifests do not outdate each other.
        inputs = {old: value for old, value in self._record.inputs.items() if value == digest}
        self._record = _Record(inputs | {command: digest}, await self._untracked() - others)
        self._save(self._record)

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def _save(self, record: _Record) -> None:
        files.replace(self._file, msgspec.json.encode(record))

    async def _untracked(self) -> set[str]:
        names = await self._tree.git.fields("ls-files", "-z", "--others", "--directory")
        shown = (name.decode(errors="replace").rstrip("/") for name in names)
        return {name for name in shown if not name.endswith("__pycache__")}


async def digest_of_manifests(tree: Worktree, command: str) -> str:
    """Of all that decides what `command` installs."""
    compiled = _COMPILED if re.search(r"\b(pip|uv|poetry) ", command) else ()
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    digest = sha256()
    for name in sorted(map(os.fsdecode, await tree.git.fields(*listing))):
        if is_manifest(name) or name.endswith(compiled):
            if (path := tree.path / name).is_file():
                digest.update(os.fsencode(name) + sha256(path.read_bytes()).digest())
    return digest.hexdigest()
