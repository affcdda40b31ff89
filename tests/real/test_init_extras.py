import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.real.home import URL

pytestmark = pytest.mark.real


def test_opencode_reaches_the_local_model(agents, project):
    (agents.home / ".config/opencode/opencode.json").unlink()  # it allows one provider only
    project.run("init", "--local", "scripted", "--local-url", f"{URL}/v1")
    brief = project.scratch / "a.txt"
    script = agents.script([{"shell": "echo x > a.txt"}, {"say": "Done."}])
    brief.write_text(f"owns: a.txt (new)\ngate: true\n\n# TASK: a\n\n{script}\n")
    project.run("plan", brief)
    done = agents.run("flywheel", "run", "a", "--worker", "local", cwd=project.root)
    assert (project.root / "a.txt").exists(), done.stdout + done.stderr


def test_the_ci_job_passes_in_a_clone_only_with_a_committed_ledger(project):
    project.run("init", "--ci")
    project.unit("a")
    project.run("run", "a", "--land")
    workflow = (project.root / ".github/workflows/flywheel-audit.yml").read_text()
    job = ["bash", "-ec", textwrap.dedent(workflow.rpartition("run: |\n")[2])]
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    assert subprocess.run(job, cwd=project.root, env=env).returncode == 1
    project.git("add", "-A")
    project.git("commit", "-qm", "Track the ledger")
    project.git("clone", "-q", ".", "../clone")
    assert subprocess.run(job, cwd=project.scratch / "clone", env=env).returncode == 0
