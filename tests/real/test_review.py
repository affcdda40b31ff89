import json

import pytest

from tests.project import Project, write
from tests.reviewing import finding

pytestmark = pytest.mark.real


def answer(*findings):
    return {"say": f"Done.\n```json\n{json.dumps({'findings': findings})}\n```"}


@pytest.mark.parametrize("reviewer", ["claude", "codex", "opencode", "pi"])
def test_a_wave_has_a_blocker_fixed_in_the_workers_session(agents, tmp_path, reviewer):
    """A reviewer plays the last script in its prompt, which is the one in the diff."""
    project = Project(tmp_path)
    meddling = [write("meddled.txt"), {"shell": "echo meddled >a.txt"}]
    objects = agents.script([*meddling, answer(finding())])
    agrees = agents.script([*meddling, answer()])
    (tmp_path / "mended").write_text(f"mended\n{agrees}\n")
    steps = [
        write("a.txt", f"wrong\n{objects}\n"),
        {"say": "Done."},
        {"shell": f"cat {tmp_path}/mended >a.txt"},
        {"say": "FINDING a-r1-correctness-1: fixed it says mended"},
    ]
    brief = (
        "owns: a.txt (new)\nneeds: none\ngate: test -s a.txt\n\n# TASK: Write a\n\n## Checks\n\n"
    )
    project.write({"briefs/a.txt": brief + agents.script(steps)})

    done = agents.shell(
        f"""
        git init -q -b main
        git config user.name Ada; git config user.email ada@example.com
        git add .; git commit -qm Start
        flywheel init
        flywheel config set review.panel correctness
        flywheel config set staffing.reviewer.adapter {reviewer}
        flywheel plan briefs/
        flywheel run a --review --land
        flywheel verify --all --log
        """,
        cwd=project.root,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert project.git("show", "main:a.txt").startswith("mended")
    assert "meddled.txt" not in project.files()
    first, correction = project.events("finished")
    assert (correction.attempt, correction.session) == ("c1", first.session)
    reviews = project.events("reviewed")
    assert [(e.verdict, e.adapter) for e in reviews] == [("correct", reviewer), ("pass", reviewer)]
    assert all(review.tokens.spent for review in reviews)
    assert [event.verdict for event in project.events("finding_response")] == ["fixed"]
    assert not any(event.outside for event in project.events("owns_checked"))
