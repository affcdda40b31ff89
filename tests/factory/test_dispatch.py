"""A single attempt's flags, and what refuses it."""

import pytest

from tests.project import eventually, write


def delta(project, text="Again."):
    project.write({".flywheel/briefs/a.delta.txt": text})


def test_a_needed_variable_must_be_set_to_run_and_to_validate(project, monkeypatch):
    monkeypatch.setenv("SAMPLE_DB", "")
    project.unit("a", header="needs-env: SAMPLE_DB")
    assert "SAMPLE_DB" in project.refused("needs-env", "run", "a")
    project.run("run", "a", code=6)
    assert len(project.events("dispatch_refused")) == 1
    monkeypatch.setenv("SAMPLE_DB", "here")
    project.run("run", "a")
    monkeypatch.delenv("SAMPLE_DB")
    assert "needs-env" in project.run("validate", "a", code=6).err
    assert not project.events("validated")


def test_preflight_runs_in_the_root_and_its_first_failure_refuses(project):
    header = "preflight: test -f README.md\npreflight: test -f up || { echo db down; exit 3; }"
    project.unit("a", header=header)
    assert "(exit 3): db down" in project.refused("preflight", "run", "a", "--worktree")
    project.write({"up": ""})
    assert "a preflight ok: test -f README.md" in project.run("run", "a", "--worktree").out


def test_a_gate_must_be_a_command(project):
    project.unit("a")
    project.run("run", "a")
    delta(project, "gate: (as the brief)\n\nAgain.")
    assert "placeholder" in project.refused("gate-command", "run", "a", "--resume")


def test_a_new_tree_warns_of_commits_that_the_trunk_lacks(project):
    project.git("switch", "-qc", "side")
    project.commit({"side.txt": ""})
    project.unit("a")
    project.unit("b")
    project.refused("base", "run", "a", "--base", "main")
    assert "--base main" in project.run("run", "a", "--worktree").err
    assert not project.run("run", "b", "--worktree", "--base", "main").err
    assert project.events("dispatched", "b")[0].base == project.git("rev-parse", "main")


def test_a_prepared_tree_is_used_as_it_is_and_again_on_resume(project):
    tree = project.scratch / "prepared"
    project.git("worktree", "add", "-q", "--detach", tree)
    project.git("init", "-q", project.scratch / "other")
    project.unit("a", gate="test -f a.txt")
    project.refused("workdir", "run", "a", "--workdir", tree, "--worktree")
    project.refused("workdir", "run", "a", "--workdir", project.scratch / "other")
    project.refused("workdir", "run", "a", "--workdir", "nowhere")
    project.refused("base", "run", "a", "--workdir", tree, "--base", "main")
    project.run("run", "a", "--workdir", tree)
    delta(project)
    project.run("run", "a", "--resume")
    assert {call.cwd for call in project.agent.calls()} == {str(tree)}
    assert project.git("status", "--short", cwd=tree) == "?? a.txt"
    project.run("validate", "a")
    project.verify()


def test_a_single_run_says_what_its_agent_left_undone(project):
    steps = [write("a.txt"), write("stray.txt"), {"shell": "test -f a.txt"}, {"deny": "ls"}]
    project.unit("a", steps, gate=["test -f a.txt", "test -d ."])
    result = project.run("run", "a", "--worktree")
    assert "a r1 andon: permission-denied (live)\n" in result.out
    assert "a r1 never ran gate(s) 2\n" in result.out
    assert "left 1 changed path(s) uncommitted (outside owns): stray.txt" in result.err
    assert "--delta" in project.refused("", "run", "a", "--resume", code=1)


def test_an_increment_must_be_in_the_brief(project):
    brief = project.brief("a")
    brief.write_text(brief.read_text() + "\n## Increments\n\n1. Parse.\n2. Print.\n")
    project.run("plan", brief)
    project.refused("increment", "run", "a", "--increment", 3)
    project.run("run", "a", "--increment", 1, "--resume", code=2)
    project.run("run", "a", "--increment", 2)
    assert project.events("dispatched")[0].increment == 2
    assert "only increment 2" in project.agent.calls()[0].prompt


def test_an_edited_brief_is_refused_only_when_strict(project):
    project.unit("a")
    project.brief("a", gate="test -f a.txt")
    assert "brief-drift" in project.refused("T1", "run", "a", "--strict-brief")
    assert "brief-drift" in project.run("run", "a").err
    project.run("run", "a", "--strict-brief")
    project.verify()


def test_a_session_goes_on_only_with_an_approved_model(project):
    fallbacks = [{"model": "good", "approved": True}, {"model": "bad"}]
    project.configure(workers=[project.agent.worker(fallbacks=fallbacks)])
    project.unit("a")
    project.run("run", "a")
    delta(project)
    project.refused("L-03", "run", "a", "--resume", "--model", "bad")
    project.run("run", "a", "--resume", "--model", "good")
    project.run("run", "a", "--resume", "--model", "bad", "--force-model")


def test_a_unit_may_spend_only_what_is_left_of_its_cap(project):
    project.configure(limits={"unit_cost_usd": 1})
    project.unit("a", [{"cost": 0.75}, write("a.txt")], [{"cost": 0.25}, write("a.txt")])
    delta(project)
    project.run("run", "a")
    project.run("run", "a", "--resume")
    budgets = [c.argv[c.argv.index("--max-budget-usd") + 1] for c in project.agent.calls()]
    assert budgets == ["1.0000", "0.2500"]
    assert "limits.unit_cost_usd" in project.refused("unit-cost", "run", "a", "--resume")


def test_an_allowed_overlap_is_noted(project):
    go = project.scratch / "go"
    project.unit("b", {"wait_for": go}, owns="a.txt (new)", header="exclusive: db")
    project.unit("a", header="exclusive: db")
    other = project.spawn("run", "b")
    eventually(lambda: project.events("started"))
    project.refused("owns", "run", "a")
    project.run("run", "a", "--allow-overlap")
    go.touch()
    other.wait()
    assert project.events("dispatched", "a")[0].note == (
        "owns-overlap: a.txt with b; exclusive-overlap: db with b; shared-gate: true with b"
    )


@pytest.mark.parametrize(
    "words, told",
    [
        ("a", "a r1 reason=stop exit=0"),
        ("a --base main", "a - reason=refused exit=6"),
        ("a --resume", "a - reason=no-session exit=2"),
        ("a --resume --increment 1", "a - reason=usage exit=2"),
        ("b", "b - reason=error exit=1"),
        ("--all", "all - reason=complete exit=0"),
    ],
)
def test_notify_runs_on_every_return_and_its_failure_only_warns(project, words, told):
    project.unit("a")
    command = 'printf %s "$FLYWHEEL_FINISHED" >../told; false'
    result = project.run("run", *words.split(), "--notify", command, code=int(told[-1]))
    assert (project.scratch / "told").read_text() == told
    assert "warning: --notify failed" in result.err
