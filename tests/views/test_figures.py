"""`cost` and `stats`, against figures worked out by hand."""

import pytest

from flywheel.ledger import Header, Tokens
from tests.project import write
from tests.reviewing import Reviewer, finding, reports

HOUR = 3600


@pytest.fixture
def night(record):
    """Three units land on `small` at once; `hard` fails there two days earlier, and needs `big`."""

    def attempt(task, name, model, ago, *, cost, rc=0):
        record(task, "dispatched", ago=ago, attempt=name, adapter="claude", model=model)
        tokens = Tokens(input=1000, output=100, reasoning=100, cache_read=10_000)
        record(
            task, "finished", ago=ago - 60, attempt=name, reason="stop", cost=cost, tokens=tokens
        )
        record(task, "validated", ago=ago - 70, attempt=name, gate="1", rc=rc, duration_ms=10_000)

    record("hard", "planned", ago=50 * HOUR, header=Header(kind="perf"))
    attempt("hard", "r1", "small", 49 * HOUR, cost=1, rc=1)
    attempt("hard", "c1", "big", 3 * HOUR, cost=4)
    record("hard", "reviewed", ago=2 * HOUR, verdict="pass", model="critic", adapter="pi", cost=0.5)
    record("hard", "landed", ago=2 * HOUR)
    for task in "abc":
        record(task, "planned", ago=2 * HOUR, header=Header(kind="fix"))
        attempt(task, "r1", "small", HOUR, cost=1)
        record(task, "landed", ago=HOUR - 100)


def test_cost_is_charged_to_each_attempts_own_model(project, night, record):
    record("hard", "finished", attempt="r1", model="reported-as", cost=0.25)
    cost = project.run("cost", "--json").json
    assert {name: row["cost"] for name, row in cost["by_model"].items()} == {
        "small": 4.25,
        "big": 4,
        "critic": 0.5,
    }
    assert cost["by_task"]["hard"]["cost"] == 5.75
    assert project.run("cost").out.endswith("Total $8.75 and 6,000 tokens, of which review $0.50\n")


def test_rates_need_three_cases(project, night):
    prices = {"input_per_mtok": 1000, "output_per_mtok": 10_000, "cache_read_per_mtok": 40}
    project.configure(baseline={"model": "dear", **prices})
    stats = project.run("stats", "--by", "model", "--kind", "--json").json
    assert (stats["attempts"], stats["corrections"], stats["first_pass_rate"]) == (5, 1, 0.75)
    assert stats["baseline"] == {"model": "dear", "cost": 17, "ratio": 0.5}
    assert [(r["model"], r["gate_pass_rate"]) for r in stats["by_model"]] == [
        ("big", None),
        ("small", 0.75),
    ]
    assert [(r["kind"], r["model"], r["accepted_rate"]) for r in stats["by_model_kind"]] == [
        ("perf", "big", None),
        ("fix", "small", 1),
        ("perf", "small", None),
    ]
    text = project.run("stats", "--by", "model").out
    assert "claude big 1 n/a n/a n/a $4.00 $4.00" in " ".join(text.split())


def test_metrics_count_what_ended_in_their_window(project, night):
    day = project.run("stats", "--metrics", "--json").json["metrics"]
    assert (day["landed"], day["attempts"], day["cost"], day["gate_pass_rate"]) == (4, 4, 7.5, 1)
    medians = {name: times["median"] for name, times in day["times"].items()}
    expected = {"lead": HOUR + 100, "cycle": 100, "queue": HOUR, "attempt": 60, "gate": 10}
    assert medians == pytest.approx(expected, abs=30)
    assert day["times"]["lead"]["p90"] == pytest.approx(48 * HOUR, abs=30)
    week = project.run("stats", "--window", "7d", "--json").json["metrics"]
    assert (week["attempts"], week["cost"], week["landed_per_day"]) == (5, 8.5, 0.57)


def test_review_is_broken_down_by_persona_and_level(project):
    reviewer = Reviewer(project)
    reviewer.will("correctness", reports(finding(), finding(severity="nit", claim="Untidy")))
    fixes = [write("a.txt", "mended\n"), {"say": "FINDING a-r1-correctness-1: fixed look"}]
    project.unit("a", [write("a.txt")], fixes)
    project.run("run", "a", "--land", "--review")

    review = project.run("stats", "--json").json["review"]
    correctness, tests = review["by_persona"]
    assert (correctness["reviews"], correctness["fixed"], tests["findings"]) == (2, 1, 0)
    assert correctness["by_severity"] == {"blocker": 1, "nit": 1}
    unit = {"level": "unit", "rounds": 2, "rounds_not_pass": 1, "findings": 2, "blocking": 1}
    assert (review["by_level"][0], review["open_blocking"]) == (unit, 0)
    assert "1 blocker, 1 nit" in project.run("stats").out
