"""One round, in a process of its own, as it may need a mount and a home folder of its own.

The seed fixes the units, the setting and the order of faults, but not the system's timing.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.soak import checks
from tests.soak.scene import Scene
from tests.soak.storm import Storm, Stuck

SETTINGS = ("local", "disk", "ssh", "local", "disk", "local", "disk+ssh", "local")  # by seed
_MOUNT = 'mount -t tmpfs -o size=128m tmpfs "$0" && exec "$@"'


def play(folder, seed, units, setting=""):
    """Returns the round's `counts` and `complaints`. Its logs and repository stay in `folder`."""
    setting = setting or SETTINGS[seed % len(SETTINGS)]
    (disk := folder / "disk").mkdir(parents=True)
    command = [sys.executable, "-m", __spec__.name, folder, str(seed), str(units), setting]
    if "disk" in setting:
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNT, disk, *command]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "FLYWHEEL_"))}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(
        command,
        cwd=Path(__file__).parents[2],
        env=environment,
        capture_output=True,
        text=True,
        start_new_session=True,  # so that a Ctrl-C lets it end, and clear up
    )
    if (copy := folder / "copy").exists():
        copy.replace(disk)
    if done.returncode:
        return {"setting": setting, "counts": {}, "complaints": {"round": [done.stderr]}}
    return {"setting": setting} | json.loads((folder / "result.json").read_text())


def _play_here(folder, seed, units, setting):
    chance, scene = random.Random(seed), Scene(folder, folder / "disk")
    project, complaints = scene.project, {}
    if chance.random() < 0.3:
        project.run("log", "--shard")
    if chance.random() < 0.3:
        project.git("switch", "-qc", "elsewhere")  # so the target moves by compare-and-swap
    if chance.random() < 0.5:
        project.configure(limits=scene.limits | {"min_free_bytes": 1 << 20})
    scene.cast(chance, units)
    with ExitStack() as stack:
        relay = _add_a_host(scene, stack, setting) if "ssh" in setting else None
        stack.callback(_end_all, scene)
        storm = Storm(scene, chance, relay=relay, fills="disk" in setting)
        try:
            storm.rage(faults=max(units // 3, 8))
            storm.calm()
        except Stuck as error:
            complaints["stuck"] = [str(error)]
        complaints |= checks.complaints(scene)
    if crashed := [w.log.name for w in storm.waves if _has_crashed(w.log.read_bytes())]:
        complaints["traceback"] = crashed
    counts = storm.counts | {"units": units, "waves": len(storm.waves)}
    counts["attempts"] = len(project.events("dispatched"))
    counts["landed"] = len(project.events("landed"))
    (folder / "result.json").write_text(json.dumps({"counts": counts, "complaints": complaints}))
    if complaints and scene.disk.is_mount():  # which goes with this process
        shutil.copytree(scene.disk, folder / "copy", symlinks=True)


def _add_a_host(scene, stack, setting):
    from tests import sshd

    listen = sshd.in_process if "disk" in setting else sshd.openssh  # sshd cannot run unshared
    server = stack.enter_context(sshd.serving(scene.folder / "ssh", listen))
    os.environ["HOME"] = str(server.client_home)
    os.environ.pop("SSH_AUTH_SOCK", None)
    hosts = [{"name": "far", "ssh": server.address, "slots": 6}, {"name": "local", "slots": 2}]
    scene.project.configure(hosts=hosts)
    return server.relay


def _has_crashed(output):
    """A Ctrl-C while Python is still starting is not flywheel's to handle."""
    return b"Traceback" in output and not output.rstrip().endswith(b"KeyboardInterrupt")


def _end_all(scene):
    scene.project.close()
    for process in checks.processes(scene):
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    _play_here(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
