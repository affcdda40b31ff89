"""A full disk, and damaged files beside the ledger."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.project import Project, write

MIB = 1 << 20
JUNK = b'{"task": "\xff", "branch": "\xff", "before": "\xff"'


def test_low_disk_reclaims_only_idle_trees_and_holds_the_dispatch(project):
    project.commit({".gitignore": "build/\n"})
    project.unit("kept", [write("kept.txt"), write("build/out")])
    project.unit("landed", [write("landed.txt"), write("build/out")])
    project.unit("next")
    project.run("run", "kept", "-j", "1")
    project.run("run", "landed", "--land")
    project.configure(limits={"min_free_bytes": 1 << 60})
    assert "rule disk" in project.run("run", "next", "--land", code=6).out
    assert (project.tree("kept") / "build/out").exists()
    assert not (project.tree("landed") / "build").exists()
    assert not project.events("dispatched", "next")
    project.configure(limits={"min_free_bytes": 0})
    project.run("run", "next", "--land")
    project.verify()


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("unshare"), reason="needs Linux's mount namespaces")
@pytest.mark.parametrize(
    "scenario",
    ["build_output_fills_it", "it_fills_during_an_append", "it_fills_during_a_fast_forward"],
)
def test_on_a_small_disk(tmp_path, scenario):
    mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@" "$0"'
    play = f"from {__name__} import *; on_disk({scenario}, sys.argv[1])"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([*command, sys.executable, "-c", play], env=environment, check=True)


def on_disk(scenario, folder):
    os.environ["XDG_STATE_HOME"] = f"{folder}/state"
    with closing(Project.create(Path(folder))) as project:
        scenario(project)
        project.verify()


def build_output_fills_it(project):
    project.commit({".gitignore": "build/\n"})
    project.configure(limits={"min_free_bytes": 11 * MIB})
    for task in "abcde":
        build = f'[ "$FLYWHEEL_SLOT" = 0 ] || head -c {6 * MIB} /dev/zero > build/{task}'
        project.unit(task, gate=f"mkdir -p build; {build}")
    project.run("run", "--all", "-j", "1", "--land")


def it_fills_during_an_append(project):
    project.configure(limits={"min_free_bytes": MIB})
    project.unit("a")
    before = (project.home / "events.jsonl").read_bytes()
    filler = project.scratch / "filler"
    with suppress(OSError):
        filler.write_bytes(bytes(16 * MIB))
    long_note = ("log", "--kind", "note", "--note", "x" * 9000)
    assert "No space left" in project.run(*long_note, code=1).err
    assert (project.home / "events.jsonl").read_bytes() == before
    project.run("status")
    assert project.run("run", "--all", "--land", code=None).code
    project.verify()
    assert not project.events("dispatched")
    filler.unlink()
    project.run(*long_note)
    project.run("run", "--all", "--land")


def it_fills_during_a_fast_forward(project):
    project.configure(limits={"min_free_bytes": 0})
    filler, spare = project.scratch / "filler", project.scratch / "spare"
    fill = f"head -c {MIB // 4} /dev/zero >{spare}; cat /dev/zero >{filler}; rm {spare}"
    gate = f'[ "$FLYWHEEL_SLOT" != 0 ] || [ -e {filler} ] || {{ {fill}; }}'
    project.unit("a", [write("README.md", "x" * MIB), write("a.txt")], owns="**", gate=gate)
    assert "free space" in project.run("run", "a", "--land", code=1).out
    assert not project.git("status", "--short", "README.md", "a.txt")
    filler.write_bytes(b"")
    project.run("run", "a", "--land")


def test_a_damaged_landing_intent_stops_no_landing(project):
    project.unit("a")
    (project.home / "runs").mkdir(exist_ok=True)
    (project.home / "runs/@landing.json").write_bytes(JUNK)
    assert "@landing.json" in project.run("run", "a", "--land").err
    project.verify()


def test_a_unit_whose_landing_went_unrecorded_lands_without_its_intent(project, monkeypatch):
    async def die(*args):
        raise OSError("the power went")

    project.unit("a")
    with monkeypatch.context() as patch:
        patch.setattr("flywheel.factory.context.Factory.record_by_task", die)
        project.run("run", "a", "--land", code=1)
    tree = project.git("rev-parse", "main^{tree}")
    (project.home / "runs/@landing.json").write_bytes(JUNK)
    project.run("run", "a", "--land")
    assert (project.status("a"), project.git("rev-parse", "main^{tree}")) == ("landed", tree)
    project.verify()


def test_damaged_leases_locks_and_manifests_stop_no_wave(project):
    project.unit("a", header="gate[quiet]: true")
    project.run("log", "--kind", "dispatched", "--task", "a", "--attempt", "r1")
    project.configure(limits={"lost_after": "1ms"})
    for name in ("runs/a.r1.json", "leases/a.r1.json", "locks/quiet.lock", "locks/gates/1-1"):
        (project.home / name).parent.mkdir(exist_ok=True)
        (project.home / name).write_bytes(JUNK)
    project.run("run", "a", "-j", "1", code=None)
    assert project.events("lost")
    project.run("run", "a", "-j", "1")
