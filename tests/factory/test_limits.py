"""The configured limits refuse a single run, and make a wave wait."""

import time

import anyio
import pytest

from flywheel.factory.context import open_factory
from flywheel.ledger import SECOND, Event, format_ts, parse_ts
from tests.project import eventually, write

DOWN = {"error": {"status": 500, "message": "down"}}


def append(project, **fields):
    async def record():
        async with open_factory(project.root) as factory:
            await factory.ledger.append(Event(**fields))

    anyio.run(record)


def most_at_once(project):
    running = most = 0
    for event in project.events():
        running += (event.kind == "dispatched") - (event.kind == "finished")
        most = max(most, running)
    return most


def busy(project, task, *steps):
    """Start a unit in another process, and return once it has played `steps`."""
    there, go = project.scratch / "there", project.scratch / "go"
    project.unit(task, *steps, write(f"{task}.txt"), {"touch": there}, {"wait_for": go})
    process = project.spawn("run", task, "--worktree")
    eventually(there.exists)
    return process, go


@pytest.mark.slow
def test_per_host_counts_other_processes(project):
    project.configure(limits={"per_host": 1})
    _, go = busy(project, "a")
    project.unit("b")
    assert "rule limits" in project.run("run", "b", "--worktree", code=6).err
    wave = project.spawn("run", "b", "-j", 2)
    assert any(line.startswith("b waits (rule limits)") for line in wave.stdout)
    go.touch()
    assert wave.wait() == 0
    assert most_at_once(project) == 1


def test_a_wave_does_not_wait_for_an_attempt_that_nobody_attends(project):
    project.configure(limits={"per_host": 1})
    project.unit("a")
    project.unit("b")
    append(project, task="a", kind="dispatched", attempt="r1")
    assert "rule limits" in project.run("run", "b", "-j", 1, code=6).out


@pytest.mark.slow
def test_a_line_names_the_worker_and_bounds_its_units_in_flight(project):
    workers = [project.agent.worker(), project.agent.worker(name="writer", model="prose")]
    line = {"name": "docs", "worker": "writer", "owns": ["docs/"], "wip": 1}
    project.configure(workers=workers, lines=[line])
    for task in "abc":
        project.unit(task, write(f"docs/{task}.md"), owns=f"docs/{task}.md (new)")
    project.run("run", "--all", "--land")
    assert {(e.line, e.model) for e in project.events("dispatched")} == {("docs", "prose")}
    assert most_at_once(project) == 1
    project.verify()


def test_a_spent_budget_ends_a_wave(project):
    project.configure(limits={"budget": {"wave_cost_usd": 1}})
    for task in "abcd":
        project.unit(task, write(f"{task}.txt"), {"cost": 0.6})
    project.run("run", "a", "--land")
    wave = project.run("run", "--all", "-j", 1, "--land", code=6)
    assert "config set limits.budget.wave_cost_usd" in wave.out
    assert [event.task for event in project.events("landed")] == ["a", "b"]


@pytest.mark.parametrize("budget", [{"wave_tokens": 4000}, {"wave_cost_usd": 1}])
def test_a_budget_counts_running_attempts(project, budget):
    """By the tokens that they have reported, and by what earlier attempts cost."""
    project.configure(limits={"budget": budget})
    project.unit("earlier", {"cost": 0.6})
    project.run("run", "earlier", "--worktree")
    busy(project, "a", {"say": "Hello", "usage": {"input": 5000}})
    project.unit("b")
    assert "running attempts account for" in project.run("run", "b", "--worktree", code=6).err


def test_an_approved_fallback_takes_over_from_an_open_breaker(project):
    fallbacks = [{"model": "dear"}, {"model": "spare", "approved": True}]
    project.configure(
        workers=[project.agent.worker(fallbacks=fallbacks)], limits={"breaker": {"errors": 1}}
    )
    project.unit("a", [DOWN], [write("a.txt")])
    project.unit("b")
    project.run("run", "a", "--land")
    assert [event.model for event in project.events("dispatched")] == ["scripted", "spare"]
    assert "rule breaker" in project.run("run", "b", "--model", "scripted", code=6).err
    append(project, kind="probed", model="scripted", reason="ok")
    project.run("run", "b", "--model", "scripted")


def test_routing_takes_the_cheapest_and_records_why(project):
    routing = {"candidates": ["dear", "cheap"], "min_attempts": 1}
    project.configure(workers=[project.agent.worker(routing=routing)])
    for model, cost in (("dear", 2), ("cheap", 1)):
        project.unit(model, write(f"{model}.txt"), {"cost": cost})
        project.run("run", model, "--model", model, "--land")
    project.unit("a")
    project.run("run", "a")
    *chosen, routed = project.events("dispatched")
    assert [event.route for event in chosen] == [None, None]
    assert (routed.model, routed.route.pick) == ("cheap", "exploit")
    assert [score.score for score in routed.route.scores] == [2, 1]


def test_a_suspended_factory_dispatches_nothing_and_records_no_refusal(project):
    project.unit("a")
    until = format_ts(time.time_ns() + 3600 * SECOND)
    append(project, kind="suspended", session="ada", note="audit", until=until)
    before = project.events()
    assert "rule suspended" in project.run("run", "a", code=6).err
    assert "by ada" in project.run("run", "--all", "--land", code=6).out
    assert project.events() == before
    append(project, kind="unsuspended", session="ada")
    project.run("run", "a")


def test_a_running_wave_sits_out_a_suspension_that_has_an_end(project):
    go = project.scratch / "go"
    project.unit("a", write("a.txt"), {"wait_for": go})
    project.unit("b")
    wave = project.spawn("run", "--all", "-j", 1, "--land")
    eventually(project.agent.calls)
    until = format_ts(time.time_ns() + 3600 * SECOND)
    append(project, kind="suspended", session="ada", until=until)
    go.touch()
    assert any("(rule suspended)" in line for line in wave.stdout)
    append(project, kind="unsuspended", session="ada")
    assert wave.wait() == 0
    (thaw,), (sent,) = project.events("unsuspended"), project.events("dispatched", "b")
    assert parse_ts(sent.ts) > parse_ts(thaw.ts)
