"""Running waves while things go wrong around them."""

import math
import os
import random
import shutil
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress

import psutil

from tests.soak.checks import processes

_PATIENCE = 120  # seconds without a line of progress, after which a wave is stuck
_PAGE = 4096
_STOPS = {signal.SIGKILL: 12, signal.SIGTERM: 2, signal.SIGINT: 1, signal.SIGHUP: 2}


class Stuck(Exception):
    pass


class Wave:
    """One `flywheel run`, whose output goes to a file."""

    def __init__(self, scene, number, *flags):
        self.log = scene.folder / f"wave-{number:02}.log"
        with self.log.open("wb") as log:
            self.process = scene.project.spawn(
                "run", "--all", "--land", *flags, stdout=log, start_new_session=True
            )

    @property
    def is_running(self):
        return self.process.poll() is None

    def note(self, what):
        with self.log.with_suffix(".faults").open("a") as file:
            print(f"at line {self._lines()}, {time.time():.3f}: {what}", file=file)

    def wait(self, lines=math.inf, seconds=math.inf):
        """Until it has printed so many more lines, or has ended."""
        seen, since = self._lines(), time.monotonic()
        goal, deadline = seen + lines, since + seconds
        while self.is_running and seen < goal and time.monotonic() < deadline:
            time.sleep(0.02)
            if seen != (seen := self._lines()):
                since = time.monotonic()
            elif time.monotonic() > since + _PATIENCE:
                raise Stuck(f"{self.log.name} has been silent for {_PATIENCE}s")

    def _lines(self):
        return self.log.read_bytes().count(b"\n")


class Storm:
    def __init__(self, scene, chance, *, relay=None, fills=False):
        self.counts, self.waves = Counter(), []
        self._scene, self._chance, self._relay = scene, chance, relay
        self._jobs = chance.choice([3, 6, 10])
        self._faults = [self._stop] * 8 + [self._reboot, self._rival]
        self._faults += [self._cut] * 6 * bool(relay) + [self._fill] * 10 * fills

    def rage(self, faults):
        """Bring on so many faults, each at a random point of a wave's progress."""
        chance = self._chance
        for _ in range(faults):
            wave = next((w for w in self.waves if w.is_running), None) or self._start(corrections=3)
            wave.wait(chance.randint(0, 24))
            time.sleep(chance.random() / 10)
            if wave.is_running:
                chance.choice(self._faults)(wave)
        for wave in self.waves:
            wave.wait()

    def calm(self):
        """Do as the summary says, while units that could land are left."""
        scene = self._scene
        for corrections in (3, 3, 5, 7, 9, 11):
            self._start(corrections).wait()
            if {unit.id for unit in scene.project.state.open_units()} <= scene.hopeless:
                break

    def _start(self, corrections):
        flags = ("-j", self._jobs, "--corrections", corrections)
        self.waves.append(Wave(self._scene, len(self.waves), *flags))
        return self.waves[-1]

    def _stop(self, wave):
        (number,) = self._chance.choices(list(_STOPS), list(_STOPS.values()))
        self._signal(wave, number)
        if number != signal.SIGKILL and self._chance.random() < 0.3:  # while it winds down
            time.sleep(self._chance.random() / 5)
            self._signal(wave, signal.SIGKILL)
        wave.wait()

    def _signal(self, wave, number):
        if wave.is_running:
            wave.process.send_signal(number)
            self._count(wave, number.name)

    def _reboot(self, wave):
        """Agents and gates die too, and no wrapper lives to record it."""
        self._signal(wave, signal.SIGKILL)
        wave.wait()
        self._count(wave, "reboots")
        for process in processes(self._scene):
            with suppress(psutil.Error, OSError):
                if "FLYWHEEL_ATTEMPT" in process.environ():
                    os.killpg(os.getpgid(process.pid), signal.SIGKILL)

    def _rival(self, wave):
        """A second wave on the same units."""
        self._count(wave, "rivals")
        rival = self._start(corrections=3)
        rival.wait(self._chance.randint(1, 24))
        self._stop(rival)

    def _cut(self, wave):
        self._count(wave, "cuts")
        self._chance.choice([self._relay.cut, self._relay.cut, self._relay.hold])()
        self._endure(wave)
        self._relay.restore()
        wave.note("restored")

    def _fill(self, wave):
        self._count(wave, "full disks")
        with _kept_full(self._scene.disk, random.Random(self._chance.random())):
            self._endure(wave)
        wave.note("freed")

    def _endure(self, wave):
        wave.wait(self._chance.randint(1, 12), seconds=3)
        if self._chance.random() < 0.3:
            self._signal(wave, signal.SIGKILL)
        if self._chance.random() < 0.3 and not wave.is_running:
            self._start(corrections=3).wait(6, seconds=3)  # the user tries again too soon

    def _count(self, wave, fault):
        self.counts[fault] += 1
        wave.note(fault)


@contextmanager
def _kept_full(disk, chance):
    """The room that is left keeps changing, so that a command's later writes fail too."""
    assert disk.is_mount(), "only a disk of the round's own may be filled"
    over, most = threading.Event(), chance.choice([0, 4, 16, 32, 32])

    def fill(fd):
        while not over.wait(0.01):
            spare = chance.randint(0, most) * _PAGE
            size, more = os.fstat(fd).st_size, shutil.disk_usage(disk).free - spare
            with suppress(OSError):  # someone else got there first
                os.posix_fallocate(fd, size, more) if more > 0 else os.ftruncate(fd, size + more)

    with tempfile.TemporaryFile(dir=disk) as filler:
        thread = threading.Thread(target=fill, args=[filler.fileno()])
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
