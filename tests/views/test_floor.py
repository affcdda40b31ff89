"""The floor: printed, and driven by key through textual's pilot."""

from datetime import datetime

import pytest
from rich.cells import cell_len

from flywheel.ledger import SECOND, Event, format_ts
from flywheel.paths import Paths
from flywheel.views.floor import lines
from flywheel.views.floor.app import FloorApp, settle
from flywheel.views.floor.source import Source
from tests.ledgers import ANDON, EVENING, Life, hostile, night, troubled, write_ledger
from tests.project import eventually, write

NOW = (EVENING + 3600) * SECOND
AT_NOW = ("--now", format_ts(NOW))


@pytest.fixture
def anyio_backend():
    return "asyncio"  # textual's only one


def floor(project, size=(100, 40)):
    return FloorApp(Source(Paths(project.root), NOW)).run_test(size=size)


async def press(pilot, *keys):
    await pilot.press(*keys)
    return "\n".join(await settle(pilot))


def test_the_andon_comes_first_with_every_state(project):
    write_ledger(project.home, [*troubled(), *night(50)])
    out = project.run("factory", "--plain", *AT_NOW).out
    andon = out[out.index("ANDON") : out.index("GROUPS")]
    assert [state for state in ANDON if f" {state} " not in andon] == []
    assert andon.splitlines()[1].split()[1:3] == ["factory", "suspended"]
    assert "review-open (1)   ·✓✗··" in andon
    assert "next: flywheel rebase stacked" in andon
    assert "haiku paused until" in out
    assert out.index("GROUPS") < out.index("RUNNING 1") < out.index("LANDED 48")
    assert out.endswith("and 38 more\n")


def test_the_floor_names_the_staff_a_limits_reset_and_the_reasoning_that_hit_a_cap(project):
    limited = Life("a").run(reason="rate-limited", reset_at=format_ts(NOW + 3600 * SECOND))
    capped = Life("b").run(reason="length", wrote=(), peak_reasoning=31000)
    write_ledger(project.home, [*limited.events, *capped.events])
    for session in ("ada", "bo"):
        project.run("staff", "--role", "lead", "--session", session, "--model", "opus")
    out = project.run("factory", *AT_NOW).out
    assert f"rate-limited  until {datetime.fromtimestamp(NOW // SECOND + 3600):%H:%M}" in out
    assert "peak reasoning 31,000" in out
    assert "\nlead bo opus\n" in out


def test_json_has_every_unit_and_spend_that_agrees_with_cost(project):
    write_ledger(project.home, [*troubled(), *night(50)])
    board = project.run("factory", "--json", "--readonly", *AT_NOW).json
    assert board["counts"] == {"stopped": 17, "running": 1, "planned": 1, "landed": 48}
    assert len(board["units"]) == 67
    by_model = project.run("cost", "--json").json["by_model"]
    assert board["cost_by_model"] == pytest.approx({m: row["cost"] for m, row in by_model.items()})


def test_a_unit_goes_through_the_stages(project):
    life = Life("a").run().measure().review("tests").land()
    source, stages = Source(Paths(project.root), NOW), []
    for pair in life.events:
        write_ledger(project.home, [pair])
        assert source.refresh()
        stages += source.board.counts
    assert not source.refresh()
    assert list(dict.fromkeys(stages)) == "planned running gates ready review landed".split()


def test_the_andon_knows_whether_a_running_flywheel_has_a_unit_in_hand(project):
    def calls():
        return [
            (c["subject"], c["state"], c["next"])
            for c in project.run("factory", "--json").json["andon"]
        ]

    project.unit("a", [{"wait_for": project.scratch / "never"}])
    wave = project.spawn("run", "--all")
    eventually(lambda: project.status("a") == "running")
    assert calls() == []
    write_ledger(project.home, [(0, Event(task="a", kind="signal", signal="permission-denied"))])
    assert calls() == [("a", "blocked", "")]
    wave.kill()
    wave.wait()
    assert calls()[1:] == [("a", "unattended", "flywheel recover --apply")]


def test_an_empty_ledger_says_how_to_begin(project):
    assert "flywheel plan" in project.run("factory").out
    assert "flywheel plan" in project.run("factory", "--keys", "j enter tab G s").out


def test_bare_flywheel_is_the_floor_in_a_factory_and_the_overview_elsewhere(project):
    assert "0 of 0 landed" in project.run(cwd=project.home).out
    assert "Start here" in project.run(cwd=project.scratch).out


def test_hostile_text_and_unknown_kinds_fit_in_forty_columns(project):
    hostile(project.home)
    assert "[bold red]x[/]" in project.run("factory", "--once").out
    printed = project.run("factory", "--width", 40, "--height", 8).out
    frames = project.run(
        "factory", "--width", 40, "--keys", "enter 1 2 3 5 6", "--frames", "--height", 80
    ).out
    assert len(printed.splitlines()) == 8
    assert max(map(cell_len, (printed + frames).splitlines())) <= 40
    assert "\x1b" not in printed + frames
    pages = [frame.rpartition("━")[2] for frame in frames.split("--- ")[3:]]
    assert ["[/nothing]" in page for page in pages] == [True] * 5


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--now=noon", "not a time"), ("--frames", "--keys"), ("--width=9999", "at most")],
)
def test_bad_flags_are_named(project, flags, cause):
    assert cause in project.run("factory", flags, code=2).err


@pytest.fixture
def red_unit(project):
    steps = [{"say": "PLAN order: greet", **write("a.txt", "hello\n")}, {"say": "All done."}]
    project.unit("a", steps, gate="echo the gate objects; false")
    project.run("run", "--all", "--corrections", 0, code=5)


@pytest.mark.anyio
async def test_enter_opens_a_unit_with_its_plan_output_gates_and_diff(project, red_unit):
    async with floor(project) as pilot:
        assert "next: flywheel explain a" in await press(pilot)
        assert "\n   the gate objects" in await press(pilot, "enter")
        assert "+hello" in await press(pilot, "right")
        assert "All done." in await press(pilot, "2")
        assert "# TASK: Do a" in await press(pilot, "1")
        assert "ANDON 1" in await press(pilot, "escape")


@pytest.mark.anyio
async def test_it_follows_an_agent_and_the_ledger_as_they_go_on(project):
    life = Life("a").start()
    write_ledger(project.home, life.events)
    said = '{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}\n'
    project.write({".flywheel/runs/a.r1.jsonl": said % "Reading"})
    async with floor(project) as pilot:
        assert "Reading" in await press(pilot)
        assert "Reading" in await press(pilot, "enter")
        project.write({".flywheel/runs/a.r1.jsonl": said % "Reading" + said % "Writing"})
        assert "Reading\n Writing" in await press(pilot)
        ending = Event(task="a", kind="finished", attempt="r1", reason="error")
        write_ledger(project.home, [(50, ending)])
        assert "next: flywheel logs a" in await press(pilot)


@pytest.mark.anyio
async def test_a_damaged_ledger_is_told_whole_in_forty_columns_until_it_is_mended(project):
    write_ledger(project.home, Life("a").events)
    whole = (project.home / "events.jsonl").read_text()
    async with floor(project, (40, 24)) as pilot:
        project.write({".flywheel/events.jsonl": "<<<<<<< HEAD\n" + whole})
        told = " ".join((await press(pilot)).split())
        assert " .flywheel/events.jsonl line 1: a git conflict marker fix: " in told
        assert "`flywheel verify --log`" in told
        project.write({".flywheel/events.jsonl": whole})
        assert "events.jsonl" not in await press(pilot)


@pytest.mark.anyio
@pytest.mark.slow
async def test_filter_sort_and_help_among_a_thousand_units(project, monkeypatch):
    write_ledger(project.home, [*troubled(), *night(1000)])
    drawn, draw = set(), lines.Painter.line

    def counted(painter, item, now):
        drawn.add(lines.subject(item))
        return draw(painter, item, now)

    monkeypatch.setattr(lines.Painter, "line", counted)
    dearest = max(project.state.units(), key=lambda unit: unit.cost)
    async with floor(project, (100, 20)) as pilot:
        assert "ANDON" not in await press(pilot, "G")
        assert f"\n {dearest.id}\n landed" in await press(pilot, "s", "s", "shift+tab", "enter")
        assert "change the order" in await press(pilot, "escape", "question_mark")
        shown = await press(pilot, "escape", "slash", *"w-op", "enter")
        assert "ANDON 1\n" in shown
        assert "LANDED" not in shown
        assert "major: The last page is skipped" in await press(pilot, "enter")
        assert "ANDON 20" in await press(pilot, "escape", "escape")
    assert len(drawn) < 100, "only what is in sight is drawn"
