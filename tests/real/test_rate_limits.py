import pytest

from tests.project import Project, write

pytestmark = pytest.mark.real

UNIFIED = {
    "status": "rejected",
    "reset": "{now+4}",
    "representative-claim": "five_hour",
    "5h-status": "rejected",
    "5h-reset": "{now+4}",
    "5h-utilization": "1",
}
SUBSCRIPTION = {"CLAUDE_CODE_OAUTH_TOKEN": "a-dummy-token", "ANTHROPIC_API_KEY": None}


def test_a_wave_resumes_the_real_claude_in_its_session_after_a_429(agents, tmp_path):
    project = Project(tmp_path)
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in UNIFIED.items()}
    limit = {"error": {"status": 429, "headers": headers, "times": 1}}
    steps = [write("a.txt"), limit | write("b.txt"), {"say": "Done."}]
    header = "owns: a.txt (new), b.txt (new)\nneeds: none\ngate: cat a.txt b.txt\n"
    project.write({"briefs/a.txt": f"{header}\n# TASK: Write\n\n{agents.script(steps)}"})

    done = agents.shell(
        """
        git init -q -b main
        git config user.name Ada; git config user.email ada@example.com
        git add .; git commit -qm Start
        flywheel init
        flywheel plan briefs/
        flywheel run --all --land
        flywheel verify --all --log
        """,
        cwd=project.root,
        env=SUBSCRIPTION,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    first, second = project.events("finished")
    assert (first.reason, second.reason, second.session) == ("rate-limited", "stop", first.session)
    assert first.reset_at
    assert {"a.txt", "b.txt"} <= set(project.files())
