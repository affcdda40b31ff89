import json
import subprocess


def test_git_hooks_join_the_users_own_and_spare_workers(project, monkeypatch):
    def complaint(*args):
        return subprocess.run(["git", *args], cwd=project.root, capture_output=True).stderr

    project.write({".git/hooks/pre-push": "#!/bin/sh\ncat > .git/seen\n"})
    (project.root / ".git/hooks/pre-push").chmod(0o755)
    project.run("init", "--git-hooks")
    project.git("init", "-q", "--bare", "../remote")
    project.unit("a")
    commit, push = ("commit", "--allow-empty", "-m"), ("push", "../remote", "main")
    assert b"rule trailer" in complaint(*commit, "Merge two functions")
    project.git(*commit, "Work\n\nFlywheel-Task: a")
    project.git(*push)
    assert "refs/heads/main" in (project.root / ".git/seen").read_text()
    project.git(*commit, "Work\n\nFlywheel-Task: unplanned")
    assert b"rule T3" in complaint(*push)
    monkeypatch.setenv("FLYWHEEL_ATTEMPT", f"{project.home}/runs/a.r1")
    project.git(*commit, "No trailer")


def test_settings_are_merged_once(project):
    mine = {"hooks": [{"type": "command", "command": "true"}]}
    project.write({".claude/settings.json": json.dumps({"hooks": {"Stop": [mine]}})})
    project.write({"AGENTS.md": "Mine\n"})
    for _ in range(2):
        project.run("init", "--hooks", "--agents-md", "--ci", "--local", "m")
    stop = json.loads((project.root / ".claude/settings.json").read_text())["hooks"]["Stop"]
    assert (len(stop), stop[0]) == (2, mine)
    assert (project.root / "AGENTS.md").read_text().startswith("Mine\n\n<!--")
    assert "events.jsonl" in project.git("status", "--short", "-uall")
