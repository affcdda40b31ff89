"""The copy of a unit's tree on its host."""

import io
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import anyio
from msgspec.structs import replace

from flywheel import files
from flywheel.errors import FlywheelError
from flywheel.factory.context import Factory
from flywheel.factory.remote.link import chunk_of, one_try, sh
from flywheel.factory.remote.machine import Machine, packed
from flywheel.factory.trees.variables import tool_folders, tools_in
from flywheel.repo import REPOSITORY_VARIABLES, Snapshot, Worktree
from flywheel.runtime import Environment, Job, Ran, Unreachable, keep_log


class Mirror:
    """It remembers what it last saw there. A new one assumes nothing, and is only slower."""

    def __init__(self, factory: Factory, machine: Machine, number: int, tree: Worktree) -> None:
        self.machine, self.number, self.tree = machine, number, tree
        self.path = machine.folder / "trees" / str(number)
        self.state = machine.folder / "state" / str(number)
        self.needs_env: Sequence[str] = ()
        self.stem = ""  # of the agent that was last sent there
        self._factory, self._link = factory, machine.link
        self._enter = sh("enter", number)
        self._folders = tool_folders(Path(self.path), factory.config.worktree.setup)
        self._venv = ""
        self._shared = ""  # a git tree that both sides have
        self._is_as_shared = False  # whether the files there are just that
        self._here: Snapshot | None = None  # our files, while only `pull` can have changed them
        self._modified: list[bytes] = []  # by the last command
        self._may_run_a_command = True  # of a flywheel that was killed

    @property
    def has_venv(self) -> bool:
        return bool(self._venv)

    @property
    def secrets(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.needs_env if name in os.environ}

    def environment(self, variables: Mapping[str, str]) -> Environment:
        own = {"FLYWHEEL_ROOT": str(self.machine.root), "FLYWHEEL_WORKTREE": str(self.path)}
        common = Environment(set={**variables, **own}, unset=REPOSITORY_VARIABLES)
        return common | tools_in(self._folders, self._venv)

    async def ask(self, script: str, input: bytes = b"") -> bytes:
        """Run a script in the tree."""
        return await self._link.feed(self._enter + script, io.BytesIO(input))

    def opening(self, *, hand_over: bool) -> str:
        """The lines that make the tree if need be. What we saw there before no longer counts."""
        self._shared, self._is_as_shared = "", False
        made = sh("make_tree", self.number, self.machine.object_format)
        return made + self._enter + "hand_over\n" * hand_over

    async def start_afresh(self, base: str) -> None:
        """Put it at `base`, as our tree just was. Ignored files stay, as they do here."""
        await self.machine.send(base)
        script = sh("check_out", base) + sh("stand_on", base, "exactly")
        await self._place(self.opening(hand_over=True) + script)
        self._shared, self._is_as_shared = await self._factory.repo.tree_of(base), True
        self._here = Snapshot(self.tree.git_dir / "index")

    async def push(self, base: str, content: str, *, opening: str = "") -> None:
        """Make it our tree's HEAD, with the files of the git tree `content`."""
        repo, head = self._factory.repo, await self.tree.head()
        await self.machine.send(base)
        has_the_files = self._is_as_shared and content == self._shared
        is_committed, opening = content == await repo.tree_of(head), opening or self._enter
        script = "" if has_the_files else sh("check_out", content)
        script += sh("stand_on", head, "exactly" if is_committed else "")
        parents = await repo.resolve(f"{head}^1", f"{head}^2")
        if has_the_files and is_committed and parents == [base, ""]:  # as after a first attempt
            commit = io.BytesIO(await repo.content_of(head))
            await self._place(f"{opening}add_commit\n{script}", commit)
        else:
            # git leaves out a commit's files only for that commit's children, unless told its tree.
            there = filter(None, [base, await repo.tree_of(base), self._shared])
            with packed(repo.git, [head, content], there) as pack:
                await self._place(f"{opening}unpack\n{script}", pack)
        self._shared, self._is_as_shared, self._here = content, True, None

    async def _place(self, script: str, input: IO[bytes] | None = None) -> None:
        await self._end_old_command()
        self._is_as_shared = False
        reply = await self._link.feed(script + sh("venv", *self._folders), input or io.BytesIO())
        self._venv = os.fsdecode(reply.removesuffix(b"\0"))

    def expect_changes(self, since: str) -> None:
        """An agent works on it, which began with the git tree `since`."""
        self._here = self._here if since == self._shared else None
        self._shared, self._is_as_shared = since, False

    async def pull(self, first: str = "", fields: int = 0) -> list[bytes]:
        """Make our files what they are there. Returns the fields that the script `first` wrote."""
        script = first + sh("snapshot", self._shared, await self.tree.head())
        kept = self.state / "reply"  # so that a cut connection costs one chunk of it at most
        start = await self.ask(f"{{\n{script}}} >{sh(kept)}{chunk_of(kept)}")
        reply = b"".join([chunk async for chunk in self._link.rest_of(kept, start)])
        *told, content, pack = reply.split(b"\0", fields + 1)
        tree = self.tree
        with anyio.CancelScope(shield=True):
            if pack:
                await tree.git.run("unpack-objects", "-q", stdin=pack)
            if pack or not self._here:
                here, self._here = self._here or await tree.snapshot(), None
                await tree.git.run(
                    "read-tree", "--reset", "-u", "--no-recurse-submodules",
                    "--end-of-options", content.decode(), env=here.env,
                )  # fmt: skip
                self._here = here
            self._shared = content.decode()
        return told

    def note_rest(self) -> None:
        """Nothing has run there since the last `pull`."""
        self._is_as_shared = True

    async def run(
        self, command: str, *, stem: Path, log: Path, environment: Environment, timeout: float
    ) -> Ran:
        """As `run_command` does here. The host keeps the time, so an outage is no timeout."""
        link, host, job = self._link, self._link.host, self._command
        script = f': >"$1"; exec {self.machine.shell} -c -- "$2"'
        argv = ("sh", "-c", script, "flywheel", job.output, command)
        job = replace(job, argv=argv, environment=environment, ceiling=float(timeout))
        await self._end_old_command()
        self._is_as_shared, self._may_run_a_command, began = False, True, time.monotonic()
        try:
            await link.call(partial(host.start, job, self.secrets))
            while True:
                with suppress(Unreachable):
                    await host.wait(job)
                if not (status := await link.call(partial(host.status, job))).alive:
                    break
        except anyio.get_cancelled_exc_class():
            with anyio.CancelScope(shield=True), one_try(), suppress(FlywheelError):
                await self._end_old_command()
            raise
        duration_ms = round((time.monotonic() - began) * 1000)
        await self._end_old_command()
        await self._collect(raw := Path(f"{stem}.out"))
        rc = None if status.expired else status.rc
        return Ran(rc, duration_ms, status.expired, log, await keep_log(raw, log))

    @property
    def _command(self) -> Job:
        stem = str(self.state / "command")
        return Job(
            stem=stem,
            argv=(),
            cwd=str(self.path),
            environment=Environment(),
            output=f"{stem}.out",
            errors=f"{stem}.out",
        )

    async def _end_old_command(self) -> None:
        if self._may_run_a_command:
            await self._link.call(partial(self._link.host.forget, self._command))
            self._may_run_a_command = False

    async def _collect(self, raw: Path) -> None:
        script = sh("venv", *self._folders) + "git ls-files -z --modified\nfield ''\n"
        output = PurePosixPath(self._command.output)
        venv, _, rest = (await self.ask(script + chunk_of(output))).partition(b"\0")
        names, _, first = (b"\0" + rest).partition(b"\0\0")
        self._venv, self._modified = os.fsdecode(venv), names.split(b"\0")[1:]
        with open(raw, "wb", opener=files.create_private) as file:
            async for chunk in self._link.rest_of(output, first):
                file.write(chunk)

    async def undo_changes(self) -> list[bytes]:
        """Put back the files that commands have modified, and name them."""
        modified, self._modified = self._modified, []
        if modified:
            await self.ask("fed git checkout-index -f -z --stdin\n", b"\0".join(modified))
        return modified

    def beside(self, name: str) -> PurePosixPath:
        """Where the host keeps one of the agent's files."""
        return self.state / "agent" / name
