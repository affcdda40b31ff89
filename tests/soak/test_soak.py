"""A short soak, and proof that each of its checks can fail."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from flywheel.factory.attempts import attend
from flywheel.factory.landing import trial
from flywheel.factory.landing.target import Target
from flywheel.ledger import writer
from flywheel.repo import Repository
from flywheel.runtime._local import LocalHost
from flywheel.runtime._processes import Census
from tests.soak import checks
from tests.soak.round import play
from tests.soak.scene import Scene

pytestmark = pytest.mark.slow


def test_a_short_round_in_each_setting_breaks_no_promise(tmp_path):
    settings = ["local", "disk", "ssh"]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: play(tmp_path / name, 1, 16, name), settings))
    assert [result["complaints"] for result in results] == [{}] * 3
    for result, fault in zip(results, ["SIGKILL", "full disks", "cuts"], strict=True):
        assert result["counts"][fault] and result["counts"]["landed"]


async def nothing(*args):
    return ""


def queue_skips_the_project_gate(patch):
    run = trial.Trials.run

    def own_gates_only(self, commit, commands, **options):
        return run(self, commit, commands[1:] or commands, **options)

    patch.setattr(trial.Trials, "run", own_gates_only)


def first_landing_is_forgotten(patch):
    advance = Target.advance

    async def only_move(self, old, new, events):
        patch.setattr(Target, "advance", advance)
        await self._move(old, new)

    patch.setattr(Target, "advance", only_move)


def attempts_are_not_committed(patch):
    patch.setattr(attend, "commit_work", nothing)
    patch.setattr("flywheel.factory.wave.unit.commit_work", nothing)


def descendants_are_not_ended(patch):
    patch.setattr(Census, "end", nothing)


def appends_ignore_the_tail(patch):
    chain = writer._chain
    patch.setattr(writer, "_chain", lambda events, ts, prev: chain(events, ts, "f" * 64))


def agents_are_started_twice(patch):
    start = LocalHost.start

    async def twice(self, job, *secrets):
        if not job.tethered:
            await start(self, job, *secrets)
            self._children[job.stem].wait()
            await self.forget(job)
            open(job.output, "w").close()
        await start(self, job, *secrets)

    patch.setattr(LocalHost, "start", twice)


def strays_are_not_seen(patch):
    patch.setattr("flywheel.factory.trees.work.covers", lambda owns, path: True)


def only_the_ref_is_moved(patch):
    patch.setattr(Repository, "checkout_of", nothing)


SABOTAGE = [
    (checks.always_green, queue_skips_the_project_gate, ["clashes", "clashes"]),
    (checks.landed_once, first_landing_is_forgotten, ["works"]),
    (checks.nothing_lost, attempts_are_not_committed, ["never mends"]),
    (checks.no_process_left, descendants_are_not_ended, ["leaves a daemon"]),
    (checks.ledger_verifies, appends_ignore_the_tail, ["works"]),
    (checks.one_agent_each, agents_are_started_twice, ["works"]),
    (checks.all_that_can_land, strays_are_not_seen, ["always strays"]),
    (checks.checkout_is_clean, only_the_ref_is_moved, ["works"]),
]


def complaints_after_a_wave(folder, roles, sabotage=lambda patch: None):
    (disk := folder / "disk").mkdir(parents=True)
    scene = Scene(folder, disk)
    for role in roles:
        scene.add(role)
    scene.plan()
    try:
        with pytest.MonkeyPatch.context() as patch:
            sabotage(patch)
            scene.project.run("run", "--all", "--land", code=None)
        return checks.complaints(scene)
    finally:
        scene.project.close()


@pytest.mark.parametrize("check", checks.CHECKS, ids=lambda check: check.__name__)
def test_a_check_fails_when_flywheel_is_broken_and_not_otherwise(tmp_path, check):
    ((sabotage, roles),) = [case for caught_by, *case in SABOTAGE if caught_by is check]
    assert not complaints_after_a_wave(tmp_path / "sound", roles)
    assert check.__name__ in complaints_after_a_wave(tmp_path / "broken", roles, sabotage)
