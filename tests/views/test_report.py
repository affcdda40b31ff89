"""The report's facts. How it behaves in a browser is in tests/real."""

import re
from pathlib import Path

import pytest

from flywheel.ledger import SECOND, format_ts
from flywheel.views.report._graph import graph
from flywheel.views.report._timeline import Axis, Span, packed, spans
from tests.ledgers import ANDON, EVENING, Life, hostile, night, troubled, write_ledger


def page(project):
    return project.run("report", "--out", "-").out


def timeline(project, life, now):
    write_ledger(project.home, life.events)
    found = spans(project.state.history(life.task), (EVENING + now) * SECOND)
    return [(s.kind, s.start // SECOND - EVENING, s.end // SECOND - EVENING) for s in found]


def test_the_timeline_tells_running_limits_gates_and_the_queue_apart(project):
    life = Life("a").run(98, "rate-limited", reset_at=format_ts((EVENING + 200) * SECOND))
    life.now = 200
    life.run(98).measure(rc=1, took=9).run(87).measure(took=9).land(88)
    assert timeline(project, life, 9999) == [
        ("running", 1, 100),
        ("limit", 100, 201),
        ("running", 201, 300),
        ("red", 301, 310),
        ("running", 312, 400),
        ("gates", 401, 410),
        ("queue", 412, 500),
    ]


def test_an_attempt_in_flight_runs_until_now_and_a_limit_only_until_its_reset(project):
    assert timeline(project, Life("a").start(), 50) == [("running", 1, 50)]
    limited = Life("b").run(98, "rate-limited", reset_at=format_ts((EVENING + 200) * SECOND))
    assert timeline(project, limited, 9999)[-1] == ("limit", 100, 260)


def test_a_lost_attempt_ends_where_it_was_last_heard_of(project):
    life = Life("a").start().add("worker_plan", 8).add("lost", 999_999, attempt="r1")
    assert timeline(project, life, 9_999_999) == [("broken", 1, 10)]


def test_a_quiet_week_takes_little_of_the_axis():
    hour = 3600 * SECOND
    axis = Axis([Span("running", 0, hour, ""), Span("running", 168 * hour, 169 * hour, "")])
    places = [axis.place(hours * hour) for hours in (0, 1, 80, 168, 169)]
    assert places == pytest.approx([0, 49, 49, 51, 100])


def test_units_share_a_lane_only_if_they_do_not_overlap():
    times = {"a": (0, 5), "b": (1, 3), "c": (4, 9), "d": (6, 7)}
    lanes = packed({task: [Span("running", *pair, "")] for task, pair in times.items()})
    assert lanes == [["a", "d"], ["b", "c"]]


def test_the_critical_path_is_the_slowest_chain_and_not_the_longest():
    needs = {"a": (), "b": ("a",), "slow": (), "end": ("b", "slow"), "alone": ()}
    drawn = graph(needs, {"a": 1, "b": 1, "slow": 5, "end": 1, "alone": 99})
    assert (drawn.critical, drawn.length) == (["slow", "end"], 6)
    assert len(set(drawn.places.values())) == 4
    assert all(drawn.places[n][0] < drawn.places[task][0] for task in needs for n in needs[task])
    assert graph(needs, dict.fromkeys(needs, 0)).critical == ["a", "b", "end"]


def test_cycles_and_deep_chains_are_drawn():
    assert graph({"a": ("b", "a"), "b": ("a", "gone")}, {"a": 0, "b": 0}).critical == ["a", "b"]
    chain = {str(n): (str(n - 1), "0") for n in range(1, 3000)} | {"0": ()}
    assert len(graph(chain, dict.fromkeys(chain, 1)).critical) == 3000


def test_the_three_answers_come_first(project):
    write_ledger(project.home, [*troubled(), *night(50)])
    html = page(project)
    top = " ".join(
        re.sub(r"<.*?>", " ", html[html.index("<main>") : html.index("Timeline")]).split()
    )
    assert top.startswith("What landed 48 of 67 units")
    assert "What needs you 20 on the andon" in top
    assert f"What it cost ${project.state.cost:.2f}" in top
    assert [state for state in ANDON if state not in top] == []
    assert html.count('<details class="unit"') == 67


def test_an_empty_ledger_makes_a_page_that_git_ignores(project):
    project.run("init", "--track")
    before = project.git("status", "--porcelain", "-uall")
    assert "flywheel plan" in Path(project.run("report", "--json").json["path"]).read_text()
    assert project.git("status", "--porcelain", "-uall") == before
    assert "not a file" in project.run("report", "--out", ".", code=2).err


def test_hostile_text_stays_text(project):
    hostile(project.home)
    html = page(project)
    assert (html.count("<script"), html.count("\x1b")) == (1, 0)
    assert html.count("&lt;script&gt;") >= 5


def test_it_quotes_no_secret_and_no_file_from_elsewhere(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2hunter2")
    project.write({"private.txt": "dear diary", ".flywheel/runs/said": "use hunter2hunter2"})
    (project.home / "runs/link").symlink_to(project.root / "private.txt")
    life = Life("a").run()
    for path in ("private.txt", ".flywheel/runs/link", ".flywheel/runs/said", ".flywheel", "\0"):
        life.add("validated", rc=1, path=path)
    write_ledger(project.home, life.events)
    html = page(project)
    assert "use [masked]" in html
    assert "dear diary" not in html


def test_times_that_make_no_sense_still_render(project):
    for task, ts in {"a": "0001-01-01T00:00:00Z", "b": "9999-12-31T23:59:59Z", "c": "x"}.items():
        with (project.home / "events.jsonl").open("a") as file:
            for kind in ("planned", "dispatched", "finished"):
                keys = f'"reason":"rate-limited","model":"{task}","reset_at":"{ts}"'
                file.write(f'{{"ts":"{ts}","task":"{task}","kind":"{kind}",{keys}}}\n')
    assert page(project).count('<details class="unit"') == 3
    assert "0 of 3 landed" in project.run("factory").out
