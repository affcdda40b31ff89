"""Each way in which a unit can need a person has its name on the andon."""

import time

from flywheel.protocol.andon import andon
from tests.ledgers import ANDON, troubled, write_ledger
from tests.project import write


def states(project):
    return {alert.subject: alert.state for alert in andon(project.state, time.time_ns())}


def test_every_state_is_raised(project):
    write_ledger(project.home, troubled())
    assert {alert.state for alert in andon(project.state, time.time_ns())} == set(ANDON)


def test_a_wave_leaves_its_failures_there_but_not_those_that_wait_for_them(project):
    project.unit("red", gate="false")
    project.unit("after", needs="red")
    project.unit("stray", [write("stray.txt"), write("other.txt")])
    project.unit("dirty", [write("README.md")], owns="README.md")
    project.write({"README.md": "mine\n"})
    project.run("run", "--all", "--land", "--corrections", 0, code=6)
    assert states(project) == {"red": "gates-failed", "stray": "outside-owns", "dirty": "held"}

    project.git("checkout", "README.md")
    project.run("run", "dirty", "--land")
    assert "dirty" not in states(project)


def test_a_rebase_that_the_lead_asked_for_raises_nothing(project):
    project.passed("a")
    project.commit({"b.txt": "b\n"})
    project.run("rebase", "a")
    assert states(project) == {}
    assert project.run("status", "--json").json["attention"] == []
    assert "sent back" not in project.run("report", "--out", "-").out
