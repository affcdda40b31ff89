"""The lead's planning commands. Whatever they refuse leaves every file as it was."""

import json

import pytest

from tests.project import eventually, write


def refused(project, *args, code, saying):
    def written():
        files = (path for path in project.home.rglob("*") if path.is_file())
        return {p: p.read_bytes() for p in files if not {"locks", "cache"} & set(p.parts)}

    before = written()
    assert saying in project.run(*args, code=code).err
    assert written() == before


def amendment(project, **header):
    brief = project.brief("a", **header)
    return "log", "--kind", "amended", "--task", "a", "--brief", brief, "--note", "why"


def correct(project, text):
    (project.scratch / "delta").write_text(text)
    project.run("run", "a", "--delta", project.scratch / "delta")


SENT = {"owns": "a.txt, src/, !src/gen/", "header": "exclusive: db"}


@pytest.fixture
def dispatched(project):
    project.unit("a", **SENT)
    project.run("run", "a", "--worktree")
    return project


@pytest.mark.parametrize(
    "change",
    [
        {"gate": "test 1"},
        {"header": "exclusive: db\nlive-gate: test 1"},
        {"header": ""},
        {"owns": "a.txt, src/main.py"},
        {"owns": "a.txt, src/*"},
        {"owns": "a.txt, src/, !src/gen/, !src/old/"},
    ],
)
def test_an_amendment_that_could_not_take_effect_is_refused(dispatched, change):
    refused(dispatched, *amendment(dispatched, **SENT | change), code=6, saying="rule amendment")
    line = {"kind": "amended", "task": "a", "brief": ".flywheel/briefs/a.txt"}
    (batch := dispatched.scratch / "batch").write_text(json.dumps(line))
    refused(dispatched, "log", "--json", batch, code=6, saying="rule amendment")


def test_an_edited_brief_cannot_weaken_a_dispatched_unit_unasked(dispatched):
    brief = dispatched.brief("a", **SENT, gate="test 1")
    before = len(dispatched.events())
    assert "rule amendment" in dispatched.run("run", "a", "--worktree", code=6).err
    assert [event.kind for event in dispatched.events()[before:]] == ["dispatch_refused"]
    dispatched.run("plan", brief)
    dispatched.run("run", "a", "--worktree")
    dispatched.verify()


def test_wider_owns_take_effect(dispatched):
    dispatched.write({dispatched.tree("a") / name: "x" for name in ("b.txt", "src/gen/c")})
    dispatched.run("validate", "a", code=5)
    dispatched.run(*amendment(dispatched, **SENT | {"owns": "*.txt, src/**"}))
    dispatched.run("validate", "a")
    dispatched.verify()


def test_anything_can_be_amended_before_a_dispatch(project):
    project.unit("a", **SENT, gate="false")
    project.run(*amendment(project))
    project.run("run", "a", "--land")


def test_a_correction_inherits_amended_gates_unless_it_has_its_own(dispatched):
    correct(dispatched, "Try again.\n")
    dispatched.run(*amendment(dispatched, **SENT, gate="test 1"))
    dispatched.run("validate", "a")
    assert dispatched.events("validated")[-1].command == "test 1"
    correct(dispatched, "gate: test 2\n\n# TASK: again\n")
    dispatched.run(*amendment(dispatched, **SENT, gate="test 1"))  # only its prose differs
    refused(dispatched, *amendment(dispatched, **SENT), code=6, saying="rule amendment")
    dispatched.verify()


def test_a_lost_delta_can_be_acknowledged(dispatched):
    ack = ("log", "--kind", "amended", "--task", "a", "--attempt")
    refused(dispatched, *ack, "c1", "--note", "lost", code=6, saying="rule amendment")
    correct(dispatched, "Try again.\n")
    (dispatched.root / dispatched.events("dispatched")[-1].snapshot).unlink()
    dispatched.run("verify", "--all", code=6)
    refused(dispatched, *ack, "c1", code=1, saying="a note")
    refused(dispatched, *ack, "r1", "--note", "lost", code=1, saying="a correction attempt")
    with_brief = ("c1", "--note", "lost", "--brief", "README.md")
    refused(dispatched, *ack, *with_brief, code=6, saying="rule amendment")
    dispatched.run(*ack, "c1", "--note", "lost")
    assert "delta for c1 not retained (lost)" in dispatched.run("verify", "a").out


def test_planning_a_used_id_warns_unless_it_is_meant(dispatched):
    again = ("log", "--kind", "planned", "--task", "a", "--brief", dispatched.brief("a"))
    warned = dispatched.run(*again).err
    assert "1 attempt" in warned and "branch fw/a already exists; another root" in warned
    assert not dispatched.run(*again, "--replan").err
    dispatched.git("worktree", "add", "-q", "-b", "fw/b", str(dispatched.scratch / "other"))
    assert "other); another root" in dispatched.run(*again[:4], "b", *again[5:]).err


def test_a_withdrawn_unit_is_skipped_until_it_is_planned_again(project):
    project.unit("a")
    withdraw = ("log", "--kind", "withdrawn", "--task", "a", "--note", "why")
    project.run(*withdraw)
    project.run("run", "--all")
    assert not project.agent.calls()
    project.run("plan", project.home / "briefs/a.txt")
    assert project.status("a") == "planned"


def test_a_live_attempt_cannot_be_withdrawn(project):
    project.unit("a", {"wait_for": project.scratch / "never"})
    with project.spawn("run", "a") as run:
        eventually(project.agent.calls)
        run.kill()
    withdraw = ("log", "--kind", "withdrawn", "--task", "a", "--note", "why")
    before = project.events()
    assert "rule W1" in project.run(*withdraw, code=6).err
    assert project.events() == before


@pytest.mark.parametrize(
    ("command", "code", "saying"),
    [
        ("log --kind withdrawn --task a", 2, "needs --note"),
        ("log --kind note", 2, "needs --note"),
        ("log --kind amended --task a --brief README.md --goal g", 2, "--goal is for"),
        ("log --kind note --note x --replan", 2, "--replan is for"),
        ("log --kind amended --task a --note x", 6, "rule amendment"),
        ("log --kind amended --task b --brief README.md", 6, "rule amendment"),
        ("log --kind planned --task b --brief README.md --goal g", 1, "unknown goal"),
        ("plan .flywheel/briefs --goal g", 1, "unknown goal"),
        ("plan", 2, "--list"),
        ("goal set g --status met", 1, "unknown goal"),
        ("goal show g", 1, "unknown goal"),
        ("goal add a/b", 1, "not an id"),
        ("goal add g --status done", 2, "invalid choice"),
        ("staff --role lead", 2, "--session"),
        ("note hello --task b", 1, "no unit"),
        ("lint README.md --task a", 2, "--probe"),
        ("claim a", 2, "--session"),
        ("claim ../a --session s", 2, "not a task id"),
        ("claim a --session s --ttl 0", 2, "--ttl"),
    ],
)
def test_refusals(project, command, code, saying):
    project.unit("a")
    refused(project, *command.split(), code=code, saying=saying)


def test_a_goal_follows_its_units(project):
    project.run("goal", "add", "v2", "--title", "Ship it", "--accept", "make", "--require", "b")
    refused(project, "goal", "add", "v2", code=1, saying="already exists")
    project.run("plan", project.brief("a", write("stray")), "--goal", "v2")
    project.unit("a")  # a retry keeps its goal
    project.run("run", "a", "--land")
    project.run("goal", "set", "v2", "--status", "failed")
    shown = project.run("goal", "show", "v2", "--json").json
    assert (shown["units"], shown["acceptance"]) == ({"b": "not planned", "a": "landed"}, ["make"])
    assert project.run("goal", "list").out == "v2  failed  1/2 delivered  Ship it\n"
    project.verify()


def test_staff_and_notes_change_no_unit(project):
    project.unit("a")
    project.run("staff", "--role", "inspector", "--session", "bo", "--model", "m")
    project.run("note", "no key yet", "--task", "a")
    _, staffed, note = project.events()
    assert (staffed.persona, staffed.session, note.note) == ("inspector", "bo", "no key yet")
    assert project.status("a") == "planned"


def test_a_claim_keeps_other_sessions_off_until_it_ends(project):
    project.run("claim", "a", "--session", "ada")
    project.run("claim", "a", "--session", "ada", "--note", "renewed")
    for verb in ("claim", "release"):
        refused(project, verb, "a", "--session", "bo", code=6, saying="rule claim")
    project.run("claim", "a", "--session", "bo", "--force", "--ttl", "1us")
    (claim,) = project.run("claims", "--json").json
    assert (claim["session"], claim["live"]) == ("bo", False)
    project.run("claim", "a", "--session", "ada")
    project.run("release", "a", "--session", "ada")
    project.write({project.home / "claims/b.json": "{"})
    listed = project.run("claims")
    assert listed.out == "no claims\n" and "release b --force" in listed.err


def findings(project, brief, *flags, code=0):
    found = project.run("lint", brief, "--json", *flags, code=code).json["findings"]
    return {f["code"]: f["message"] for f in found if f["code"] != "no-write-rule"}


def test_lint_knows_go(project):
    project.write(
        {
            "go.mod": "module x.org/m\n",
            "lib/lib.go": "package lib\n",
            "app/app.go": 'package app\n\nimport (\n\t"fmt"\n\tl "x.org/m/lib"\n)\n',
            "app/app_test.go": "package app\n",
            "far/far_test.go": 'package far\n\nimport "x.org/m/library"\n',
        }
    )
    found = findings(project, project.brief("a", owns="lib/"))
    assert found.keys() == {"no-full-suite", "importer-tests"}
    assert found["importer-tests"].endswith(": app/app_test.go")
    whole = project.brief("a", owns="lib/, app/*_test.go", gate="true && go test ./...")
    assert not findings(project, whole)


def test_lint_knows_javascript(project):
    project.write({"package.json": '{"scripts": {"test": "vitest run"}}'})
    wrong = project.brief("a", gate="true && npx jest src")
    assert findings(project, wrong).keys() == {"no-full-suite", "other-test-runner"}
    assert not findings(project, project.brief("a", gate="test -f jest.config.js && npm test"))
    project.configure(lint={"test_runners": ["jest"], "full_suite": "jest"})
    assert not findings(project, project.brief("a", gate="true && npx jest src"))


def test_lint_needs_neither_a_readable_config_nor_a_repository(project):
    brief = project.brief("a")
    project.write({project.home / "config.json": "{"})
    assert findings(project, brief).keys() == {"config-unreadable"}
    (elsewhere := project.scratch / "elsewhere").mkdir()
    assert not findings(project, brief, "--dir", elsewhere)
    assert "problem: " in project.run("lint", "README.md", code=1).err


def test_probes_run_on_the_base_and_leave_the_checkout_alone(project):
    brief = project.brief("a", gate=["touch litter", "echo boom; exit 3"])
    assert findings(project, brief, "--probe").keys() == {"gate-red-on-base"}
    assert not project.events() and not (project.root / "litter").exists()
    findings(project, brief, "--probe", "--task", "a")
    assert [(e.gate, e.rc, e.reason) for e in project.events()] == [("1", 0, ""), ("2", 3, "boom")]
    assert not project.state.unit("a")
    missing = project.brief("a", gate="./no-such-script")
    assert "gate-cannot-start" in findings(project, missing, "--probe", code=1)
    project.verify()
