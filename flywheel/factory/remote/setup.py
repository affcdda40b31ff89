"""Getting a mirror ready: the steps of any tree, carried out on its host."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from flywheel.factory.remote.link import sh
from flywheel.factory.remote.machine import archived
from flywheel.factory.remote.mirror import Mirror
from flywheel.factory.trees import borrowed, submodules
from flywheel.factory.trees.environment import run_in
from flywheel.factory.trees.installs import digest_of_manifests
from flywheel.factory.trees.setup import Preparation
from flywheel.repo import Git
from flywheel.runtime import Ran


class FarPreparation(Preparation):
    @property
    def _mirror(self) -> Mirror:
        assert self._site.mirror
        return self._site.mirror

    async def fill_submodules(self, run: Callable[[str], Awaitable[Ran]]) -> None:
        """They are filled here, and travel from here, so the host needs no access to them."""
        factory, site = self._factory, replace(self._site, mirror=None)
        log = factory.paths.run(f"@slot-{site.slot}", "setup", ".log")
        timeout = factory.config.worktree.setup_timeout
        here = partial(
            run_in, factory, site, task=self.event.task, base="", log=log, timeout=timeout
        )
        await super().fill_submodules(here)
        await self._send_submodules(Path())

    async def _send_submodules(self, within: Path) -> None:
        machine = self._mirror.machine
        if not submodules.has_any(self._site.path / within):
            return
        for entry in await Git(self._site.path / within).fields("ls-files", "-z", "--stage"):
            about, _, name = entry.partition(b"\t")
            mode, commit, _ = about.decode().split()
            path = within / os.fsdecode(name)
            if mode == "160000" and (self._site.path / path / ".git").exists():
                await machine.send_submodule(Git(self._site.path / path), commit)
                key = _key(str(path))
                await self._mirror.ask(sh("submodule", path, commit, key, machine.object_format))
                await self._send_submodules(path)

    async def link(self, name: str) -> tuple[str, ...]:
        borrowed.ends(self._root, self._site.tree, name)
        source = await self._mirror.machine.lend(name)
        await self._mirror.ask(sh("link", name, _pattern(name), source))
        return ()

    async def copy(self, name: str) -> None:
        await borrowed.require_untracked(self._site.tree, name)
        borrowed.ends(self._root, self._site.tree, name)
        mirror = self._mirror
        script = sh("enter", mirror.number) + sh("borrow", name, _pattern(name)) + "fed tar -xf -\n"
        with await archived(self._root, name) as archive:
            await mirror.machine.link.feed(script, archive)

    async def lacks_a_folder(self, names: Sequence[str]) -> bool:
        tests = (sh("test", "-d", f"./{name}").strip() + " || echo lacks\n" for name in names)
        return bool(await self._mirror.ask("".join(tests)))

    async def install(self, command: str, *, force: bool = False) -> Ran | None:
        mirror = self._mirror
        if not force and await is_installed(mirror, command):
            return None
        self._factory.say(f"{self.event.task} installing on {mirror.machine.name}: {command}")
        await mirror.ask(f": >{_record(mirror, command)}")
        ran = await self._run(command)
        await mirror.undo_changes()
        if ran.ok:
            await mirror.ask(f"{await _installation(mirror, command)} >{_record(mirror, command)}")
        return ran

    async def find_script(self, name: str) -> str:
        return str(await self._mirror.machine.lend(name))

    @property
    def has_venv(self) -> bool:
        return self._mirror.has_venv

    @property
    def inherits_a_venv(self) -> bool:
        return True  # there is no telling, and the fence does no harm

    async def check_imports(self) -> None:
        """The host has no main checkout that its gates could import."""


async def is_installed(mirror: Mirror, command: str) -> bool:
    record = _record(mirror, command).strip()
    script = f"{await _installation(mirror, command)}\ncat {record} 2>/dev/null || :\n"
    now, _, then = (await mirror.ask(script)).partition(b"\n")
    return now == then.strip()


async def _installation(mirror: Mirror, command: str) -> str:
    return f"installation {await digest_of_manifests(mirror.tree, command)}"


def _record(mirror: Mirror, command: str) -> str:
    return sh(mirror.state / "installed" / _key(command))


def _key(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:16]


def _pattern(name: str) -> str:
    """That makes git ignore just this path."""
    return "/" + re.sub(r"[\\*?[ ]", r"\\\g<0>", os.path.normpath(name))
