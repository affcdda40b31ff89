"""Getting one of our trees ready: submodules, links, copies, installs and `worktree.setup`."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from flywheel.errors import FlywheelError, Refusal
from flywheel.factory.context import Factory
from flywheel.factory.excerpts import tail
from flywheel.factory.trees import borrowed, imports, submodules
from flywheel.factory.trees.installs import (
    ENVIRONMENTS,
    Installed,
    is_install,
    is_manifest,
    offline_install,
)
from flywheel.factory.trees.pool import Site
from flywheel.ledger import Event, Header
from flywheel.protocol.phrases import some
from flywheel.runtime import Environment, HostGone, Ran, Unreachable

_CHANGE_SETUP = "repair it, or change it with `flywheel config set worktree.setup COMMAND`"
_FIX = "\n  fix: "
_SCRIPT = re.compile(r"\s*(?:(?:node|python3?|bash|sh|pwsh)\s+)?([\w.][\w./-]*)(?=\s|$)")
_BARE_PIP = re.compile(r"(?<![\w/.-])(pip3?|python[\d.]* -m pip) install")


def setup_refusal(failed: Event) -> Refusal:
    """The refusal for a preparation that failed."""
    detail, _, fix = f"\n{failed.note}".partition(_FIX)
    return Refusal("setup", (failed.reason + detail).strip(), fix=fix or _CHANGE_SETUP)


def as_recorded(setup: Event, attempt: str = "") -> Event:
    """A `reason` would become the unit's own, so the note says what failed."""
    note = setup_refusal(setup).problem if setup.reason else setup.note
    return replace(setup, attempt=attempt, reason="", note=note)


async def changes_a_manifest(factory: Factory, base: str, tree: str) -> bool:
    return any(is_manifest(change.path) for change in await factory.repo.diff(base, tree))


async def is_outdated(factory: Factory, site: Site, header: Header, base: str, tree: str) -> bool:
    """Whether a unit's work has left its tree's environment behind."""
    setup = factory.config.worktree.setup
    if not site.is_ours or not (setup or header.needs_state_install):
        return False
    if is_install(setup) and not await _is_installed(site, setup):
        return True
    is_covered = is_install(setup) and not header.needs_state_install
    return not is_covered and await changes_a_manifest(factory, base, tree)


async def _is_installed(site: Site, command: str) -> bool:
    if site.mirror:
        from flywheel.factory.remote.setup import is_installed

        return await is_installed(site.mirror, command)
    return await Installed(site.tree).is_current(command)


async def drop_traces(factory: Factory, site: Site, *, since: int, base: str, commit: str) -> None:
    """After a red trial, remove the ignored files written `since` then (ns, by the disk's clock).

    The environment is dear, so it stays unless the trial changed what it holds.
    """
    installed = Installed(site.tree)
    is_tainted = await changes_a_manifest(factory, base, commit)
    if is_tainted:
        installed.forget()

    def sweep(path: Path) -> None:
        name = str(path.relative_to(site.path))
        if path.name in ENVIRONMENTS or name in installed.products:
            if is_tainted:
                site.tree.remove([os.fsencode(name)])
        elif os.path.lexists(path):
            is_new = path.lstat().st_ctime_ns >= since
            if path.is_dir() and not path.is_symlink():
                for child in list(path.iterdir()):
                    sweep(child)
                is_new = is_new and not os.listdir(path)
            if is_new:
                site.tree.remove([os.fsencode(name)])

    for name in await site.tree.ignored():
        sweep(site.path / name)


class Preparation:
    """The public methods are the steps that a host carries out in its own way."""

    def __init__(
        self,
        factory: Factory,
        site: Site,
        headers: Sequence[Header],
        task: str,
        *,
        run: Callable[[str], Awaitable[Ran]],
        environment: Callable[[], Environment],
    ) -> None:
        self._factory, self._site, self._headers = factory, site, headers
        self._run, self._environment = run, environment
        self._root, self._settings = factory.paths.root, factory.config.worktree
        self.event = Event(task=task, kind="worktree_setup")

    async def carry_out(self) -> Event | None:
        blank = self.event
        try:
            await self._steps()
        except (HostGone, Unreachable):
            raise  # no fault of the setup's
        except (FlywheelError, OSError) as error:
            reason, _, detail = str(error).partition("\n")
            return replace(self.event, reason=reason, note=detail)
        return None if self.event == blank else self.event

    async def _steps(self) -> None:
        headers = self._headers
        if submodules.has_any(self._site.path):
            await self.fill_submodules(self._run)
        installs = _distinct(path for h in headers for path in h.needs_state_install)
        await self._link(_distinct(path for h in headers for path in h.needs_state_link), installs)
        copies = (path for h in headers for path in h.needs_state_copy)
        await self._copy(_distinct([*copies, *self._settings.carry]))
        if installs:
            await self._install_offline(installs)
        if self._settings.setup:
            await self._set_up(self._settings.setup)
        await self.check_imports()

    async def fill_submodules(self, run: Callable[[str], Awaitable[Ran]]) -> None:
        if not await submodules.fill_from(self._root, self._site.path):
            fetched = await run(submodules.FROM_ORIGIN)
            _require(fetched, "fetching the submodules", "git submodule update --init --recursive")

    async def link(self, name: str) -> tuple[str, ...]:
        """Returns the entries that lead back to the root's own code."""
        borrowed.link(self._root, self._site.tree, name)
        return tuple(borrowed.escapes(self._root, self._site.tree, name))

    async def copy(self, name: str) -> None:
        tree = self._site.tree
        await borrowed.copy(self._root, tree, name)
        if await tree.git.fields("ls-files", "-z", "-o", "--exclude-standard", "--", name):
            self._warn(f"needs-state copy {name} is not git-ignored in the worktree")

    async def lacks_a_folder(self, names: Sequence[str]) -> bool:
        return not all((self._site.path / name).is_dir() for name in names)

    async def find_script(self, name: str) -> str:
        return str(self._root / name)

    @property
    def has_venv(self) -> bool:
        return (self._site.path / ".venv").exists()

    @property
    def inherits_a_venv(self) -> bool:
        active = os.environ.get("VIRTUAL_ENV")
        return bool(active and not Path(active).resolve().is_relative_to(self._root))

    async def _link(self, names: Sequence[str], installs: Sequence[str]) -> None:
        for name in names:
            if name in installs:
                raise FlywheelError(
                    f"{name} is both linked and installed, which would change the root's",
                    fix=f"keep only `needs-state: {name} (install)`",
                )
            if Path(name).name in ENVIRONMENTS and is_install(self._settings.setup):
                continue  # setup would install through the link, and gives the tree its own
            escaped = await self.link(name)
            self.event = replace(self.event, linked=(*self.event.linked, name))
            if escaped:
                self.event = replace(self.event, escaped=self.event.escaped + escaped)
                problem = (
                    f"needs-state link {name} holds links into the main checkout"
                    f" ({len(escaped)}: {some(escaped)})"
                )
                fix = f"use `needs-state: {name} (install)`, so that gates test the tree's own code"
                if self._settings.strict_links:
                    raise FlywheelError(f"{problem}; refused by worktree.strict_links", fix=fix)
                self._warn(f"{problem}; {fix}")

    async def _copy(self, names: Sequence[str]) -> None:
        for name in names:
            await self.copy(name)
            self.event = replace(self.event, copied=(*self.event.copied, name))

    async def _install_offline(self, names: tuple[str, ...]) -> None:
        if not (found := offline_install(self._site.path)):
            raise FlywheelError(
                f"{some(names)} cannot be installed: the tree has no lockfile at its root",
                fix="commit the lockfile, or install with worktree.setup",
            )
        lockfile, command = found
        self.event = replace(self.event, installed=names, install=command)
        if ran := await self.install(command, force=await self.lacks_a_folder(names)):
            _require(ran, f"install `{command}`", "run it in your checkout, to fill the cache")
        else:
            self.event = replace(self.event, install=f"up to date ({lockfile})")

    async def _set_up(self, setup: str) -> None:
        self.event = replace(self.event, command=setup)
        if is_install(setup):
            ran = await self.install(setup)
        else:
            ran = await self._run(self._pip_preamble(setup) + await self._with_script_found(setup))
        if not ran:
            self.event = replace(self.event, rc=0, note="up to date: no manifest has changed")
            return
        self.event = replace(self.event, rc=ran.rc, duration_ms=ran.duration_ms, note=tail(ran.log))
        slow = "give it longer with `flywheel config set worktree.setup_timeout 30m`, or repair it"
        _require(ran, f"setup `{setup}`", slow if ran.timed_out else _CHANGE_SETUP)

    async def _with_script_found(self, setup: str) -> str:
        """A script that is not committed is the root's."""
        if (script := _SCRIPT.match(setup)) and ("/" in script[1] or script.start(1)):
            if not (self._site.path / script[1]).exists() and (self._root / script[1]).is_file():
                found = shlex.quote(await self.find_script(script[1]))
                return setup[: script.start(1)] + found + setup[script.end(1) :]
        return setup

    def _pip_preamble(self, setup: str) -> str:
        """With no environment of its own, pip would install this tree into the user's."""
        if "venv" in setup or self.has_venv:
            return ""
        if _BARE_PIP.search(setup):
            return (
                "python3 -m venv .venv && echo '*' >.venv/.gitignore || exit\n"
                'export VIRTUAL_ENV="$PWD/.venv"\n'
            )
        return 'export PIP_PYTHON="$PWD/.venv"\n' if self.inherits_a_venv else ""

    async def install(self, command: str, *, force: bool = False) -> Ran | None:
        """None if the tree already has what `command` would install."""
        tree, installed = self._site.tree, Installed(self._site.tree)
        if not force and await installed.is_current(command):
            return None
        self._factory.say(f"{self._who} installing: {command}")
        snapshot, others = await tree.snapshot(), await installed.begin()
        ran = await self._run(command)
        # What an install does to tracked files (a committed `.egg-info`) is no unit's work.
        if modified := (await tree.drift(snapshot))[0]:
            await tree.restore(modified, snapshot)
        if ran.ok:
            await installed.finish(command, others)
        return ran

    async def check_imports(self) -> None:
        factory, site = self._factory, self._site
        gates = [*factory.config.review.group_gates]
        gates += [gate for h in self._headers for gate in h.gates + h.live_gates]
        if not imports.names_python(gates, site.path):
            return
        env = self._environment().applied_to(os.environ)
        for python in set(imports.interpreters(gates, site.path, env)):
            key = (python, os.path.realpath(os.path.dirname(python)))
            if key in factory.trees.sound_pythons and not self.event.copied:
                continue
            said = tail((await self._run(imports.probe(python, self._root))).log, 1)
            if said.startswith("imports "):
                raise FlywheelError(
                    f"the gates' Python ({python}) {said}, so they would test your checkout and"
                    " not the unit's tree",
                    fix="give each tree its own environment, and let gates name a plain `python`"
                    " or `pytest`: flywheel init --setup 'pip install -e . pytest'",
                )
            factory.trees.sound_pythons.add(key)

    @property
    def _who(self) -> str:
        return self.event.task if self._site.slot else "merge queue"

    def _warn(self, message: str) -> None:
        if self._site.slot:  # the queue would only repeat what its units were told
            self._factory.warn(message)


def _require(ran: Ran, what: str, fix: str) -> None:
    if not ran.ok:
        raise FlywheelError(f"{what} failed ({ran.outcome})\n{tail(ran.log)}".strip(), fix=fix)


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.rstrip("/") for name in names))
