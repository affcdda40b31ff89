"""A release's artifact: its checksum, and the program in it if there is one."""

import os
import re
import shlex
import shutil
import tarfile
import zipfile
from dataclasses import dataclass
from hashlib import file_digest
from pathlib import Path, PurePosixPath
from typing import IO

from flywheel import files
from flywheel.factory.context import Factory
from flywheel.runtime import Environment, run_command

_PATIENCE = 30  # seconds, for a program to print its version or its help
_CANNOT_RUN = (None, 126, 127)
_MAGIC = (b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_VERSION_OR_PLATFORM = re.compile(r"[-_](v?\d|linux|darwin|macos).*")

DAMAGED = (tarfile.TarError, zipfile.BadZipFile, EOFError)


def checksum_problem(artifact: Path, checksums: str) -> str:
    """`checksums` is what `sha256sum` prints, or one bare digest."""
    with artifact.open("rb") as file:
        actual = file_digest(file, "sha256").hexdigest()
    for line in checksums.splitlines():
        digest, _, name = line.strip().partition(" ")
        if digest and PurePosixPath(name.lstrip(" *")).name in ("", artifact.name):
            return "" if digest.lower() == actual else f"its sha256 is {actual}, not {digest}"
    return f"the checksums do not list {artifact.name}"


def program_name(file_name: str) -> str:
    """`tool` for `tool-v1.2-linux-amd64.zip`."""
    return _VERSION_OR_PLATFORM.sub("", file_name).partition(".")[0]


@dataclass(frozen=True)
class Program:
    """A copy of the released program, in a scratch folder."""

    factory: Factory
    path: Path

    @classmethod
    def of(cls, factory: Factory, artifact: Path, scratch: Path) -> "Program | None":
        """The artifact itself, or the program in an archive that has the archive's name."""
        name = program_name(artifact.name) or "program"
        program = cls(factory, scratch / "bin" / name)
        with artifact.open("rb") as file:
            if program._take(file):
                return program
        if zipfile.is_zipfile(artifact):
            with zipfile.ZipFile(artifact) as zipped:
                for entry in zipped.namelist():
                    if _is_called(entry, name) and program._take(zipped.open(entry)):
                        return program
        elif tarfile.is_tarfile(artifact):
            with tarfile.open(artifact) as tar:
                for member in tar:
                    if member.isfile() and _is_called(member.name, name):
                        if (content := tar.extractfile(member)) and program._take(content):
                            return program
        return None

    def _take(self, content: IO[bytes]) -> bool:
        with content:
            if not (start := content.read(4)).startswith(_MAGIC):
                return False
            files.replace(self.path, start, mode=0o700)
            with self.path.open("ab") as copy:
                shutil.copyfileobj(content, copy)
        return True

    async def says(self, *args: str) -> str | None:
        """What it prints for `args`, or None if it cannot be run here."""
        scratch = self.path.parents[1]
        ran = await run_command(
            self.factory.host,
            shlex.join([str(self.path), *args]),
            stem=self.factory.paths.run(f"@release-{os.getpid()}", "command"),
            log=scratch / "output",
            cwd=scratch,
            environment=Environment(),
            timeout=_PATIENCE,
        )
        return None if ran.rc in _CANNOT_RUN else files.text_of(ran.log.read_bytes())


def _is_called(member: str, name: str) -> bool:
    """A file with a suffix, such as `tool.py` in a source archive, is not the built program."""
    return _VERSION_OR_PLATFORM.sub("", PurePosixPath(member).name) == name
