import subprocess
import sys
from pathlib import Path

import pytest

from tests.project import Project, write

pytestmark = pytest.mark.real

CHECKOUT = Path(__file__).parents[2]


def test_six_units_of_the_real_claude_land_on_main(agents, tmp_path):
    """With needs, and one of them corrected in its own session."""
    project = Project(tmp_path)
    needs = {"a": "", "b": "", "c": "a", "d": "a, b", "e": "c", "f": "d, e"}
    for task, own in needs.items():
        steps = [write(f"{task}.txt", "right\n"), {"say": "Done."}]
        if task == "c":
            steps = [write("c.txt", "wrong\n"), {"say": "Done."}, {"shell": "echo right >c.txt"}]
        files = " ".join(f"{name}.txt" for name in [task, *own.replace(",", "").split()])
        header = f"owns: {task}.txt (new)\nneeds: {own or 'none'}\ngate: cat {files}\n"
        body = f"gate: grep right {task}.txt\n\n# TASK: Write {task}\n\n## Checks\n\n"
        project.write({f"briefs/{task}.txt": header + body + agents.script(steps)})

    done = agents.shell(
        """
        git init -q -b main
        git config user.name Ada; git config user.email ada@example.com
        git add .; git commit -qm Start
        flywheel init
        flywheel plan briefs/
        flywheel run --all -j 8 --land
        flywheel verify --all --log
        """,
        cwd=project.root,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert [project.git("show", f"main:{task}.txt") for task in needs] == ["right"] * 6
    first, correction = project.events("finished", "c")
    assert (correction.attempt, correction.session) == ("c1", first.session)
    assert len(project.events("finished")) == 7


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_when_installed_elsewhere(tmp_path, source):
    def run(*argv):
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    pip = (sys.executable, "-m", "pip")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", CHECKOUT)
        (package,) = tmp_path.glob("flywheel_factory-*.whl")
    else:
        package = f"git+{CHECKOUT.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(*pip, "--python", "venv/bin/python", "install", "--no-compile", package)
    assert "landed on main" in run("venv/bin/flywheel", "demo", "demo")
