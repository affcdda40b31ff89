"""Reading briefs from disk, and linting them against the project."""

import os
import shutil
from functools import cached_property
from pathlib import Path

from flywheel.errors import FlywheelError
from flywheel.files import read_at_most, text_of
from flywheel.protocol.toolchains import Toolchains
from flywheel.repo import GitError, Repository

MAX_BRIEF_BYTES = 4 << 20
_MAX_LINES = 50_000


def read_brief(path: Path) -> bytes:
    fix = "split it, or put long material in the repository and name it here"
    try:
        with path.open("rb") as file:
            data = read_at_most(file, MAX_BRIEF_BYTES, name=path, fix=fix)
    except OSError as error:
        raise FlywheelError(
            f"cannot read {path}: {error.strerror}", fix="check the path"
        ) from error
    if max(data.count(b"\n"), data.count(b"\r")) > _MAX_LINES:
        raise FlywheelError(f"{path} has over {_MAX_LINES} lines", fix=fix)
    return data


class Checkout:
    """The root checkout, as `lint` asks about it."""

    def __init__(self, root: Path, files: list[str]) -> None:
        self._root, self._files = root, files
        self.toolchains = Toolchains(self)

    @classmethod
    async def of(cls, repo: Repository) -> "Checkout":
        try:
            names = await repo.git.fields(
                "ls-files", "-z", "--cached", "--others", "--exclude-standard"
            )
        except GitError as error:
            if "not a git repository" not in error.stderr:
                raise
            files = (path for path in repo.root.rglob("*") if path.is_file())
            return cls(repo.root, [str(path.relative_to(repo.root)) for path in files])
        return cls(repo.root, [os.fsdecode(name) for name in names])

    def exists(self, path: str) -> bool:
        return os.path.lexists(self._root / path)

    def is_dir(self, path: str) -> bool:
        return os.path.isdir(self._root / path)

    def paths(self) -> list[str]:
        return self._files

    def read(self, path: str) -> str:
        try:
            return text_of((self._root / path).read_bytes())
        except OSError:
            return ""

    def is_command(self, word: str) -> bool:
        return shutil.which(word, path=self._search_path) is not None

    @cached_property
    def _search_path(self) -> str:
        own = (str(self._root / folder) for folder in (".venv/bin", "node_modules/.bin"))
        return os.pathsep.join((*own, os.environ.get("PATH", os.defpath)))
