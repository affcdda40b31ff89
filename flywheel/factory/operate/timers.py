"""A command that the user's own service manager runs now and again: systemd, or launchd."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from flywheel import files
from flywheel.errors import FlywheelError

_PATIENCE = 30  # seconds


@dataclass(frozen=True)
class Errand:
    argv: list[str]
    every: int  # seconds
    environment: dict[str, str]


class TimerStatus(Struct):
    name: str
    installed: bool
    active: bool
    every: int  # seconds
    files: list[str]
    log: str  # the command that shows what it printed


class Timer(ABC):
    def __init__(self, name: str) -> None:
        self.name = name

    def install(self, errand: Errand) -> None:
        """Replace any timer of this name. If the manager refuses, the old files are put back."""
        if not "".join((*errand.argv, *errand.environment.values())).isprintable():
            raise FlywheelError(
                "a timer's command, paths and PATH must each be one line of plain text",
                fix="put a longer command in a script",
            )
        old = {path: path.read_bytes() for path in self._paths() if path.exists()}
        for path, data in zip(self._paths(), self._render(errand), strict=True):
            files.replace(path, data, mode=0o600)
        try:
            self._start()
        except FlywheelError as error:
            for path in self._paths():
                files.replace(path, old[path], mode=0o600) if path in old else path.unlink()
            error.fix = f"without a user service manager, have cron run: {shlex.join(errand.argv)}"
            raise

    def remove(self) -> bool:
        """False if there was none. Agents that it started go on."""
        if not any(path.exists() for path in self._paths()):
            return False
        self._stop()
        for path in self._paths():
            path.unlink(missing_ok=True)
        return True

    def status(self) -> TimerStatus:
        paths = self._paths()
        if not all(path.exists() for path in paths):
            return TimerStatus(self.name, False, False, 0, [], "")
        every = re.search(rb"(?:OnUnitActiveSec=|<integer>)(\d+)", paths[-1].read_bytes())
        seconds = int(every[1]) if every else 0
        return TimerStatus(
            self.name, True, self._is_active(), seconds, [*map(str, paths)], self.log
        )

    @property
    @abstractmethod
    def log(self) -> str: ...

    @abstractmethod
    def _paths(self) -> list[Path]: ...

    @abstractmethod
    def _render(self, errand: Errand) -> list[bytes]: ...

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _is_active(self) -> bool: ...


class Systemd(Timer):
    @property
    def log(self) -> str:
        return f"journalctl --user -u {self.name}"

    def _paths(self) -> list[Path]:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
        return [folder / f"systemd/user/{self.name}.{kind}" for kind in ("service", "timer")]

    def _render(self, errand: Errand) -> list[bytes]:
        heading = ["[Unit]", f"Description={self.name}", ""]
        service = [
            "[Service]",
            "Type=oneshot",
            "KillMode=process",  # or the agents that a tick resumes would die with it
            *(f"Environment={_quoted(f'{k}={v}')}" for k, v in errand.environment.items()),
            f"ExecStart=:{' '.join(map(_quoted, errand.argv))}",  # the colon keeps `$` literal
        ]
        timer = ["[Timer]", "OnActiveSec=10", f"OnUnitActiveSec={errand.every}", "AccuracySec=1"]
        timer += ["", "[Install]", "WantedBy=timers.target"]
        return ["\n".join([*heading, *lines, ""]).encode() for lines in (service, timer)]

    def _start(self) -> None:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", f"{self.name}.timer")
        _run("systemctl", "--user", "restart", f"{self.name}.timer")

    def _stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", f"{self.name}.timer")

    def _is_active(self) -> bool:
        return _run("systemctl", "--user", "is-active", f"{self.name}.timer", check=False)


class Launchd(Timer):
    @property
    def log(self) -> str:
        return f"tail {shlex.quote(self._log_file)}"

    @property
    def _log_file(self) -> str:
        return os.path.expanduser(f"~/Library/Logs/{self.name}.log")

    @property
    def _service(self) -> str:
        return f"gui/{os.getuid()}/{self.name}"

    def _paths(self) -> list[Path]:
        return [Path(f"~/Library/LaunchAgents/{self.name}.plist").expanduser()]

    def _render(self, errand: Errand) -> list[bytes]:
        job = {
            "Label": self.name,
            "ProgramArguments": errand.argv,
            "EnvironmentVariables": errand.environment,
            "StartInterval": errand.every,
            "RunAtLoad": True,
            "AbandonProcessGroup": True,  # as systemd's KillMode
            "StandardOutPath": self._log_file,
            "StandardErrorPath": self._log_file,
        }
        return [plistlib.dumps(job)]

    def _start(self) -> None:
        self._stop()
        _run("launchctl", "bootstrap", f"gui/{os.getuid()}", str(self._paths()[0]))

    def _stop(self) -> None:
        if self._is_active():
            _run("launchctl", "bootout", self._service)

    def _is_active(self) -> bool:
        return _run("launchctl", "print", self._service, check=False)


def timer(name: str) -> Timer:
    return (Launchd if sys.platform == "darwin" else Systemd)(name)


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _run(*argv: str, check: bool = True) -> bool:
    try:
        done = subprocess.run(
            argv, input="", capture_output=True, errors="replace", timeout=_PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FlywheelError(f"cannot run {argv[0]}: {error}") from error
    if done.returncode and check:
        raise FlywheelError(f"`{shlex.join(argv)}` failed: {done.stderr.strip()}")
    return not done.returncode
