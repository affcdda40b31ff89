import json


def test_the_registry_is_the_protocols(project, monkeypatch):
    registry = project.scratch / "fleet.json"
    monkeypatch.setenv("FLYWHEEL_FLEET", str(registry))
    other = project.scratch / "other/repo"
    (other / ".flywheel").mkdir(parents=True)
    for _ in range(2):
        project.run("fleet", "add", ".")
    assert "--name" in project.run("fleet", "add", other, code=1).err
    project.run("fleet", "add", other, "--name", "two")
    project.run("fleet", "remove", "repo")
    project.run("fleet", "remove", "repo", code=1)
    roots = [{"name": "two", "path": str(other)}]
    assert json.loads(registry.read_text()) == {"version": 1, "roots": roots}
    assert project.run("fleet", "list", "--json", cwd=project.scratch).json == roots

    registry.write_text("{")
    assert "is not a fleet" in project.run("fleet", "add", ".", code=1).err
    assert registry.read_text() == "{"


def test_status_has_a_row_for_each_ledger_whatever_its_state(project, record):
    project.unit("a", [{"error": {"status": 400, "message": "no"}}])
    project.run("run", "a", "--worktree", code=4)
    trees = {"../fresh": 0, "../old": 10**6, ".claude/worktrees/older": 10**7}
    for path, ago in trees.items():
        project.git("worktree", "add", "-q", "--detach", path)
        (home := project.root / path / ".flywheel").mkdir()
        record("b", "planned", ago=ago, to=home)
    (broken := project.scratch / "broken/.flywheel").mkdir(parents=True)
    (broken / "events.jsonl").write_text("<<<<<<< HEAD\n")
    project.run("fleet", "add")
    project.run("fleet", "add", broken.parent)

    def rows(*flags):
        found = project.run("fleet", "status", "--json", *flags).json
        return {row["name"]: (row["kind"], row["state"], row["andon"]) for row in found}

    assert rows() == {
        "repo": ("root", "idle", ["a failed"]),
        "repo/fresh": ("git-worktree", "idle", []),
        "repo/+2 idle": ("folded", "idle", []),
        "broken": ("root", "error", []),
    }
    assert rows("--all")["repo/older"][0] == "claude-worktree"
    assert "repo/old" in rows("--idle-after", "1000h")
    text = project.run("fleet", "status").out
    assert text.split()[:4] == ["NAME", "KIND", "EVENTS", "RUNNING"]
    assert "conflict marker" in text
