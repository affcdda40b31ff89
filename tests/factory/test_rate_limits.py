"""Limits are waited out, and failures that may go better are tried again."""

import json
import time
from types import SimpleNamespace

import pytest

from flywheel.factory.attempts import waiting
from flywheel.ledger import SECOND, parse_ts
from tests.project import write


def limited(seconds):
    return {"error": {"status": 429, "message": "slow down", "resets_in": seconds}}


def reasons(project, task=None):
    return [event.reason for event in project.events("finished", task)]


@pytest.fixture
def sleeps_through(monkeypatch):
    """The machine sleeps whenever flywheel starts to wait: only the wall clock goes on."""
    real, slept = time.time_ns, SimpleNamespace(ns=0)

    def nap(hold):
        slept.ns += max(hold.clear_at - time.time_ns(), 0)
        return 0.01

    monkeypatch.setattr(time, "time_ns", lambda: real() + slept.ns)
    monkeypatch.setattr(waiting, "nap", nap)
    return slept


@pytest.mark.parametrize("flags", [[], ["--land"]])
def test_the_same_session_goes_on_after_the_reset(project, sleeps_through, flags):
    project.unit("a", [write("a.txt", "half"), limited(3600)], [write("a.txt", "whole")])
    assert "a waits " in project.run("run", "a", *flags).out

    first, second = project.events("finished")
    assert (first.reason, second.reason, second.session) == ("rate-limited", "stop", first.session)
    assert parse_ts(project.events("dispatched")[1].ts) > parse_ts(first.reset_at) + 59 * SECOND
    assert not project.events("dispatch_refused")
    project.verify()


@pytest.mark.parametrize("flags", [[], ["--land"]])
def test_with_no_reset_the_waits_double_until_the_retries_are_spent(project, sleeps_through, flags):
    project.configure(limits={"rate_limit_retries": 2})
    project.unit("a", *[[{"error": {"status": 429, "message": "slow down"}}]] * 4)
    project.run("run", "a", *flags, code=4)
    assert reasons(project) == ["rate-limited"] * 3
    first, second, third = (parse_ts(event.ts) for event in project.events("finished"))
    assert second - first >= 60 * SECOND
    assert third - second >= 120 * SECOND


@pytest.mark.parametrize("flags", [[], ["--land"]])
def test_a_reset_beyond_the_longest_wait_pauses_the_model(project, flags):
    project.unit("a", limited(6 * 3600))
    project.unit("b")
    project.run("run", "a", *flags, code=4)
    for again in (["a", "--resume"], ["b"], ["b", "--land"]):
        refused = project.run("run", *again, code=6)
        assert "scripted paused until" in refused.out + refused.err
    assert len(project.agent.calls()) == 1
    project.run("run", "b", "--model", "other", "--worktree")
    project.verify()


def test_a_resume_by_hand_waits_for_the_reset(project, sleeps_through):
    project.configure(limits={"rate_limit_retries": 0})
    project.unit("a", [limited(3600)], [write("a.txt")])
    project.run("run", "a", code=4)
    assert not sleeps_through.ns
    project.run("run", "a", "--resume")
    assert sleeps_through.ns


def test_other_models_go_on_while_one_is_paused(project):
    """With one place, which the waiting unit does not hold. `later` does not meet the limit."""
    workers = [project.agent.worker(), project.agent.worker(name="spare", model="other")]
    project.configure(workers=workers, lines=[{"name": "docs", "worker": "spare"}])
    project.unit("first", [limited(3600)], [write("first.txt")])
    project.unit("later")
    project.unit("other", header="line: docs")
    wave = project.spawn("run", "first", "later", "other", "-j", 1, "--land")
    assert any(line.startswith("other landed") for line in wave.stdout)
    wave.terminate()
    wave.wait()
    sent = [(event.task, event.model) for event in project.events("dispatched")]
    assert sent == [("first", "scripted"), ("other", "other")]


@pytest.mark.slow
def test_units_that_wait_for_one_reset_resume_in_their_own_sessions(project):
    tasks = [f"u{n}" for n in range(4)]
    for task in tasks:
        together = [{"wait_for": project.scratch / other} for other in tasks]
        first = [{"touch": project.scratch / task}, *together, limited(2)]
        project.unit(task, first, [write(f"{task}.txt")])
    project.run("run", "--all", "--land")

    for task in tasks:
        assert reasons(project, task) == ["rate-limited", "stop"]
    assert len({(event.task, event.session) for event in project.events("finished")}) == 4
    assert len({event.session for event in project.events("finished")}) == 4


def test_talk_of_limits_and_a_warning_below_the_threshold_pause_nothing(project):
    info = {"status": "allowed_warning", "resetsAt": int(time.time()) + 3600, "utilization": 0.8}
    warning = json.dumps({"type": "rate_limit_event", "rate_limit_info": info}) + "\n"
    words = "You have hit your usage limit, which resets 11pm (UTC)"
    talk = [{"shell": f"echo '{words}'"}, {"say": words}]
    project.unit("a", {"raw": warning}, write("a.txt"), *talk)
    project.unit("b")
    project.unit("c")
    project.run("run", "a", "--worktree")
    project.configure(limits={"rate_limit_pause_at": 0.8})
    assert "80% of the" in project.run("run", "c", code=6).err
    project.configure(limits={})
    project.run("run", "b", "--worktree")


def test_an_expired_login_is_told_once_and_uses_up_nothing(project):
    for task in "abc":
        together = [{"touch": project.scratch / task}]
        together += [{"wait_for": project.scratch / other} for other in "abc"]
        expired = {"error": {"status": 401, "message": "expired"}}
        project.unit(task, [*together, expired], [write(f"{task}.txt")])
    project.unit("d")
    wave = project.run("run", "--all", "-j", 3, "--land", code=4)
    assert wave.out.count("stopped: the login for scripted was refused") == 1
    assert reasons(project) == ["error"] * 3

    project.run("run", "--all", "--land", "--corrections", 0)
    assert len({call.session for call in project.agent.calls()}) == 4
    project.verify()


def test_a_wave_retries_a_provider_error_and_a_stall_once_each(project):
    broken = [{"say": "Hello"}, {"error": {"status": 500, "message": "down"}}]
    project.unit("mended", [write("mended.txt"), broken[1]], [{"say": "Done."}])
    project.unit("broken", broken, broken, [write("broken.txt")])
    project.run("run", "--all", "--land", code=4)
    assert reasons(project, "mended") == ["error", "stop"]
    assert reasons(project, "broken") == ["error", "error"]
    assert "mended.txt" in project.files()

    project.unit("slow", *[[{"say": "Hello"}, {"hang": 600}]] * 3)
    project.run("run", "slow", "--land", "--stall-timeout", "200ms", code=7)
    assert reasons(project, "slow") == ["stalled", "stalled"]


@pytest.mark.parametrize("flags", [["--resume"], ["--land"]])
def test_a_forgotten_session_is_replaced_by_one_that_hears_the_brief(project, flags):
    is_new = {"shell": "test ! -e a.txt || echo kept >>a.txt; touch a.txt"}
    project.unit("a", is_new, {"shell": "test -s a.txt || kill $PPID"})
    project.run("run", "a", "--worktree", code=4)
    (session,) = {call.session for call in project.agent.calls()}
    for stored in project.agent.state.rglob(f"*{session}*"):
        stored.unlink()

    project.run("run", "a", *flags)
    assert reasons(project)[1:] == ["start-failed", "stop"]
    newest = project.agent.calls()[-1]
    assert newest.session != session
    assert "# TASK: Do a" in newest.prompt
    assert project.git("show", f"{project.events('finished')[-1].commit}:a.txt") == "kept"
    project.verify()


def test_a_wave_waits_for_its_rate(project, sleeps_through):
    project.configure(limits={"rate_per_minute": 1})
    for task in "abc":
        project.unit(task)
    project.run("run", "a", "--worktree")
    assert "rule rate)" in project.run("run", "b", code=6).err
    project.run("run", "b", "c")
    a, b, c = (parse_ts(event.ts) for event in project.events("dispatched"))
    assert min(b - a, c - b) >= 60 * SECOND


def test_a_wave_waits_for_the_breaker_and_lets_one_unit_try(project, sleeps_through):
    project.configure(limits={"breaker": {"errors": 1, "cooldown": "10m"}})
    project.unit("a", [{"error": {"status": 500, "message": "down"}}], [write("a.txt")])
    project.unit("b")
    project.run("run", "a", "--worktree", code=4)
    assert "rule breaker" in project.run("run", "b", code=6).err
    project.run("run", "--all", "--land")
    kinds = [e.kind for e in project.events() if e.kind in ("dispatched", "finished")]
    assert kinds == ["dispatched", "finished"] * 3
    assert sleeps_through.ns
