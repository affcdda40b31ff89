"""The real claude outlives flywheel, and is resumed by `supervise`."""

import pytest

from tests.project import Project, write
from tests.real.test_rate_limits import SUBSCRIPTION, UNIFIED

pytestmark = pytest.mark.real

START = """
git init -q -b main
git config user.name Ada; git config user.email ada@example.com
git add .; git commit -qm Start
flywheel init
flywheel plan briefs/
"""
HEADER = "owns: a.txt (new), b.txt (new)\nneeds: none\ngate: cat a.txt b.txt\n"


def play(agents, project, steps, commands, **options):
    project.write({"briefs/a.txt": f"{HEADER}\n# TASK: Write\n\n{agents.script(steps)}"})
    script = f"{START}{commands}\nflywheel verify --all --log"
    done = agents.shell(script, cwd=project.root, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {"a.txt", "b.txt"} <= set(project.files())


def test_an_attempt_is_adopted_after_a_kill(agents, tmp_path):
    project, busy, go = Project(tmp_path), tmp_path / "busy", tmp_path / "go"
    waits = {"shell": f"touch {busy}; until test -e {go}; do sleep 0.1; done"}
    commands = f"""
        flywheel run --all --land & wave=$!
        until test -e {busy}; do kill -0 $wave; sleep 0.1; done
        kill -KILL $wave; wait $wave || true
        flywheel run --all --land & wave=$!
        until grep -qs " $wave," .flywheel/leases/a.r1.json; do kill -0 $wave; sleep 0.1; done
        touch {go}
        wait $wave
    """
    play(agents, project, [write("a.txt"), waits, write("b.txt"), {"say": "Done."}], commands)
    (finished,) = project.events("finished")
    assert (finished.attempt, finished.reason, finished.rc) == ("r1", "stop", 0)
    assert [request["step"] for request in agents.requests() if request["script"]] == [0, 1, 2, 3]


def test_supervise_resumes_the_session_after_a_429(agents, tmp_path):
    project = Project(tmp_path)
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in UNIFIED.items()}
    limit = {"error": {"status": 429, "headers": headers, "times": 1}}
    commands = """
        flywheel config set limits.rate_limit_retries 0
        flywheel run a --worktree || test $? = 4
        flywheel config set limits.rate_limit_retries 1
        until flywheel supervise --resume-limited | grep '^resumed a r1'; do sleep 0.5; done
        flywheel wait a
        flywheel run --all --land
    """
    steps = [write("a.txt"), limit | write("b.txt"), {"say": "Done."}]
    play(agents, project, steps, commands, env=SUBSCRIPTION)
    first, second = project.events("finished")
    assert (first.reason, second.reason, second.session) == ("rate-limited", "stop", first.session)
    assert [e.note for e in project.events("recovered")] == [
        "auto-resume a r1 after rate limit (1/1)"
    ]
