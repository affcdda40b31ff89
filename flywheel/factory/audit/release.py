"""`flywheel audit --release`: is a published release what it says it is?"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from flywheel import files
from flywheel.errors import FlywheelError, UsageError
from flywheel.factory.audit.artifact import DAMAGED, Program, checksum_problem, program_name
from flywheel.factory.context import Factory
from flywheel.ledger import Event
from flywheel.protocol import release_notes as claims
from flywheel.protocol.phrases import some
from flywheel.repo import GitError

PASS, FAIL, SKIPPED, INCONCLUSIVE = "pass", "fail", "skipped", "inconclusive"

_CHECKS = ("tag", "changelog", "binary", "commands", "docs", "calibration")
_CHANGELOG = re.compile(r"(docs/)?(change(log|s)|news|history)(\.(md|rst|txt))?", re.IGNORECASE)
_DOCUMENT = re.compile(r"readme[^/]*|docs?/.*\.(md|rst|txt|adoc)", re.IGNORECASE)
_TAG = re.compile(r"\w[\w.+/@-]*")

Result = tuple[str, str]  # a status, and why


@dataclass(frozen=True, kw_only=True)
class Release:
    version: str
    prev: str = ""
    artifact: Path | None = None
    checksums: Path | None = None
    notes: Path | None = None
    calibration: Path | None = None
    min_recall: float = 0


class Check(Struct, frozen=True):
    name: str
    status: str
    detail: str


class ReleaseAudit(Struct, frozen=True):
    version: str
    verdict: str
    checks: list[Check]


async def audit_release(factory: Factory, release: Release) -> ReleaseAudit:
    """Check the release, and record the verdict whatever it is."""
    factory.require_lead("audit")
    if not _TAG.fullmatch(release.version):
        raise UsageError(f"{release.version!r} is not a version", fix="give one like v1.2.0")
    if release.prev and not await _find_tag(factory, release.prev):
        raise UsageError(f"there is no tag {release.prev}", fix="check --prev, or fetch the tags")
    if release.artifact and not release.artifact.is_file():
        raise UsageError(f"{release.artifact} is not a file", fix="download the artifact first")

    if tag := await _find_tag(factory, release.version):
        with TemporaryDirectory(prefix="flywheel-release-") as scratch:
            results = await _Tagged(factory, release, tag).results(Path(scratch))
    else:
        tag = release.version
        results = [await _missing_tag(factory, tag), *[(SKIPPED, "needs the tag")] * 5]
    checks = [Check(name, *result) for name, result in zip(_CHECKS, results, strict=True)]
    statuses = {check.status for check in checks}
    verdict = next((status for status in (FAIL, INCONCLUSIVE) if status in statuses), PASS)
    summary = tuple(f"{check.name}={check.status}" for check in checks)
    await factory.record(
        Event(
            kind="release_audited",
            session=factory.session,
            version=tag,
            verdict=verdict,
            checks=summary,
            note=", ".join(summary),
        )
    )
    return ReleaseAudit(tag, verdict, checks)


def _spellings(version: str) -> tuple[str, str]:
    return version, version[1:] if version.startswith("v") else f"v{version}"


async def _find_tag(factory: Factory, version: str) -> str:
    for tag in _spellings(version):
        if await factory.repo.commit_of(f"refs/tags/{tag}"):
            return tag
    return ""


async def _missing_tag(factory: Factory, version: str) -> Result:
    refs = (f"refs/tags/{tag}" for tag in _spellings(version))
    try:
        on_origin = await factory.repo.git.text("ls-remote", "--tags", "origin", *refs)
    except GitError:
        return INCONCLUSIVE, f"{version} is not in this clone, and origin could not be asked"
    if on_origin:
        return INCONCLUSIVE, f"{version} is only on origin; run `git fetch --tags`"
    return FAIL, f"neither this clone nor origin has {version}"


class _Tagged:
    """The checks of a release whose tag is here. The repository's files are read at that tag."""

    def __init__(self, factory: Factory, release: Release, tag: str) -> None:
        self._factory, self._git = factory, factory.repo.git
        self._release, self._tag, self._ref = release, tag, f"refs/tags/{tag}"
        self._files: list[str] = []

    async def results(self, scratch: Path) -> list[Result]:
        release = self._release
        listing = await self._git.fields("ls-tree", "-r", "-z", "--name-only", self._ref)
        self._files = [os.fsdecode(name) for name in listing]
        notes = await self._given(release.notes)
        calibration = await self._given(release.calibration)

        changelog, entry = await self._changelog()
        binary, program = await self._binary(await self._given(release.checksums), scratch)
        name = program_name((release.artifact or self._factory.paths.root).name)
        usages = claims.usages(entry if notes is None else notes, name)
        return [
            (PASS, f"{self._tag} is {(await self._factory.repo.commit_of(self._ref))[:7]}"),
            changelog,
            binary,
            await _commands(program, usages),
            await self._docs(usages),
            _calibration(calibration, release.min_recall),
        ]

    async def _read(self, name: str) -> str:
        done = await self._git.run("cat-file", "blob", f"{self._ref}:{name}")
        return files.text_of(done.stdout)

    async def _given(self, path: Path | None) -> str | None:
        if not path:
            return None
        if (name := self._factory.paths.relative(path.resolve())) in self._files:
            return await self._read(name)
        try:
            return files.text_of(path.read_bytes())
        except OSError as error:
            raise FlywheelError(
                f"cannot read {path}: {error.strerror}", fix="check the path"
            ) from error

    async def _changelog(self) -> tuple[Result, str]:
        if not (name := min(filter(_CHANGELOG.fullmatch, self._files), default="")):
            return (SKIPPED, "the tag has no changelog"), ""
        if (entry := claims.section(await self._read(name), self._tag)) is None:
            return (FAIL, f"{name} has no heading for {self._tag}"), ""
        if missing := claims.unlisted(entry, await self._subjects()):
            return (FAIL, f"{name} leaves out {some(missing)}"), entry
        return (PASS, f"{name} has its entry"), entry

    async def _subjects(self) -> list[str]:
        """Of the commits since the previous release; none if this is the first."""
        if self._release.prev:
            prev = await _find_tag(self._factory, self._release.prev)
        else:
            args = ("describe", "--tags", "--abbrev=0", f"{self._ref}^")
            prev = os.fsdecode((await self._git.run(*args, ok=(0, 128))).stdout).strip()
        if not prev:
            return []
        span = f"refs/tags/{prev}..{self._ref}"
        return (await self._git.text("log", "--no-show-signature", "--format=%s", span)).split("\n")

    async def _binary(self, checksums: str | None, scratch: Path) -> tuple[Result, Program | None]:
        if not (artifact := self._release.artifact):
            return (SKIPPED, "no --artifact"), None
        # First, so that a file that is not the published one is never run.
        if checksums is not None and (problem := checksum_problem(artifact, checksums)):
            return (FAIL, problem), None
        try:
            program = Program.of(self._factory, artifact, scratch)
        except DAMAGED as error:
            return (FAIL, f"{artifact.name} is damaged: {error}"), None
        if not program:
            if checksums is None:
                return (SKIPPED, f"{artifact.name} holds no program, and has no --checksums"), None
            return (PASS, "its checksum matches"), None
        for request in ("--version", "version"):
            if (answer := await program.says(request)) is None:
                return (INCONCLUSIVE, f"{artifact.name} does not run on this machine"), None
            if claims.names_version(answer, self._tag):
                return (PASS, f"it reports {self._tag}"), program
        return (FAIL, f"it does not report {self._tag} as its version"), program

    async def _docs(self, usages: dict[str, list[str]]) -> Result:
        names = [n for n in self._files if _DOCUMENT.fullmatch(n) and not _CHANGELOG.fullmatch(n)]
        words = [word for command, flags in usages.items() for word in (command, *flags) if word]
        if not (names and words):
            return SKIPPED, "the tag has no docs" if words else "the notes name no command"
        docs = "\n".join([await self._read(name) for name in names])
        if missing := [word for word in words if not claims.mentions(docs, word)]:
            return FAIL, f"the docs never mention {some(missing)}"
        return PASS, "the docs cover what the notes name"


async def _commands(program: Program | None, usages: dict[str, list[str]]) -> Result:
    if not (program and usages):
        return SKIPPED, "there is no program to ask" if usages else "the notes name no command"
    overview = await program.says("--help")
    missing = []
    for command, flags in usages.items():
        if overview is not None and command and not claims.mentions(overview, command):
            missing.append(command)
            continue
        usage = (
            await program.says(command, "--help") if command and flags and overview else overview
        )
        if usage is None:
            return INCONCLUSIVE, "the program did not print its help"
        missing += (f"{command} {f}".lstrip() for f in flags if not claims.mentions(usage, f))
    if missing:
        return FAIL, f"its help lacks {some(missing)}"
    return PASS, "its help has what the notes name"


def _calibration(report: str | None, least: float) -> Result:
    if report is None:
        return SKIPPED, "no --calibration"
    if (recall := claims.recall(report)) is None:
        return INCONCLUSIVE, "the report states no recall"
    return PASS if recall >= least else FAIL, f"recall is {recall:g}; the minimum is {least:g}"
