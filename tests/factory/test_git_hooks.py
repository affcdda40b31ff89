"""The git hooks among a user's own, and the workflow's installation step."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


def complaint(folder, *args):
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True)
    assert done.returncode
    return done.stderr


def commit(trailer):
    return "commit", "--allow-empty", "-m", f"Work\n\n{trailer}"


@pytest.fixture
def push(project):
    project.git("init", "-q", "--bare", "../remote")
    return "push", str(project.scratch / "remote"), "HEAD"


@pytest.mark.parametrize("has_the_config", [True, False])
def test_a_linked_worktree_answers_to_the_main_ledger(project, push, has_the_config):
    if has_the_config:
        project.git("add", ".flywheel/config.json")
        project.git("commit", "-qm", "Configure")
    project.run("init", "--git-hooks")
    project.unit("a")
    project.unit("b")
    mine = project.scratch / "mine"
    project.git("worktree", "add", "-q", str(mine))
    project.git(*commit("Flywheel-Task: a"), cwd=mine)
    project.git(*push, cwd=mine)
    project.git(*commit("Flywheel-Task: unplanned"), cwd=mine)
    assert "(rule T3): unplanned" in complaint(mine, *push)

    log = project.home / "events.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"planner"', b'"lead"', 1))
    for folder in (mine, project.root):
        assert "(rule T10)" in complaint(folder, *push)


@pytest.mark.parametrize("is_link", [True, False])
def test_a_hook_that_cannot_be_edited_still_runs_with_its_input(project, push, is_link):
    hook = project.root / ".git/hooks/pre-push"
    script = f"#!{sys.executable}\nimport sys\nsys.exit('mine saw ' + sys.stdin.read())\n"
    file = project.scratch / "theirs" if is_link else hook
    project.write({file: script, hook.with_name("other"): ""})
    file.chmod(0o755)
    if is_link:
        hook.symlink_to(file)
    for _ in range(2):
        project.run("init", "--git-hooks")
    assert "mine saw HEAD" in complaint(project.root, *push)
    assert hook.with_suffix(".before-flywheel").read_text() == script


def test_hooks_go_where_git_looks_unless_other_repositories_look_there_too(project, monkeypatch):
    project.git("config", "core.hooksPath", str(project.scratch / "everyones"))
    assert "other repositories" in project.run("init", "--git-hooks", code=1).err
    assert not (project.scratch / "everyones").exists()

    project.git("config", "core.hooksPath", ".githooks")
    project.run("init", "--git-hooks")
    assert sys.executable not in (project.root / ".githooks/commit-msg").read_text()
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    assert "rule trailer" in complaint(project.root, *commit(""))


@pytest.mark.parametrize("package", ["", "./my flywheel"])
def test_the_workflow_installs_only_what_the_user_names(project, package):
    project.configure(integration={"branch": "develop"})
    assert "FLYWHEEL_PACKAGE" in project.run("init", "--ci").err
    workflow = (project.root / ".github/workflows/flywheel-audit.yml").read_text()
    assert "PACKAGE: ${{ vars.FLYWHEEL_PACKAGE }}\n" in workflow
    assert 'branches: ["develop"]\n' in workflow
    step = textwrap.dedent(workflow.split("      - run: |")[0].partition("run: |\n")[2])
    script = f'pipx() {{ echo "installs $3"; }}\nPACKAGE="{package}"\n{step}'
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert done.returncode == (0 if package else 1)
    assert done.stdout.startswith(f"installs {package}" if package else "::error::")


@pytest.mark.parametrize(
    "text", ["", "[]", '{"hook_event_name": "x", "session_id": "s", "tool_input": null}']
)
def test_a_session_hook_names_bad_input(project, text):
    project.write({"../input": text})
    assert "not claude's" in project.run("hook", "claude", "../input", code=1).err
