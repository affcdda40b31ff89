"""Audits, feedback and `gate`, through the command line."""

LEARNING = "--severity P1 --title T --observed O --evidence /home/ada/x.log --ask A".split()


def test_a_line_lands_only_while_its_latest_audit_conforms(project):
    broken = project.scratch / "broken"
    project.configure(audit={"first_article": True})
    project.unit("a", gate=f"test -f a.txt && ! test -e {broken}")
    project.run("run", "a", "--land", "--session", "lead", code=6)
    project.refused("T7", "land", "a", "--merge", "--allow-untriaged", "seen")
    project.refused("T4", "audit", "a", "--session", "lead")
    project.refused("log", "log", "--kind", "audited", "--task", "a", "--verdict", "conforms")
    project.refused("log", "log", "--kind", "release_audited")
    assert project.run("audit", "--sample", "0.1", "--list").out == "a\n"
    project.run("audit", "--first-article", "--session", "qa")
    project.run("land", "a", "--merge", "--allow-untriaged", "seen")

    project.unit("b")
    project.run("run", "b", "-j", "1")  # in the tree that was a's
    project.run("inspect", "b", "--verdict", "pass", "--session", "lead")
    project.run("audit", "a", "--session", "qa")
    broken.touch()
    assert "gate 1" in project.run("audit", "a", "--session", "qa", code=5).out
    project.refused("T7", "land", "b", "--merge", "--allow-untriaged", "seen")
    assert project.run("audit", "--wave", "--session", "qa", "--json").json["selected"] == ["b"]
    assert "copy-" not in project.git("worktree", "list")
    project.verify()


def test_a_release_is_read_at_its_tag(project):
    def checks(*args, code):
        project.run("audit", "--session", "qa", "--release", *args, code=code)
        return [check.partition("=")[2] for check in project.events()[-1].checks]

    project.commit({"CHANGELOG.md": "## 1.2.0\n\n- `tool sync`\n", "README.md": "tool sync\n"})
    project.git("tag", "v1.2.0")
    project.write({"CHANGELOG.md": "", "tool": "#!/bin/sh\necho 1.2.0 sync\n", "sums": "00 tool"})
    assert checks("1.2.0", "--artifact", "tool", code=0) == ["pass"] * 5 + ["skipped"]
    assert checks("1.2.0", "--artifact", "tool", "--checksums", "sums", code=5)[2] == "fail"
    assert checks("9.0", code=8)[0] == "inconclusive"


def test_learnings_triage_signals_and_stay_here_without_consent(project, monkeypatch):
    project.unit("a")
    project.write({"signal": '{"task": "a", "kind": "signal", "signal": "stalled"}'})
    project.run("log", "--json", "signal")
    assert "stalled" in project.run("gate", code=6).out
    with monkeypatch.context() as worker:
        worker.setenv("FLYWHEEL_ATTEMPT", f"{project.home}/runs/a.r1")
        project.run("gate")
        project.refused("T4", "feedback", "add", "--task", "a", *LEARNING)
    project.run("feedback", "add", "--task", "a", *LEARNING, "--signals", "stalled")
    project.run("feedback", "add", "--task", "a", *LEARNING, "--scope", "project")
    project.run("gate")
    exported = project.run("feedback", "export").out
    assert "L-01" in exported and "L-02" not in exported and "/home/ada" not in exported
    project.refused("feedback", "feedback", "submit", "--yes")
    project.configure(feedback={"upstream": "o/r"})
    project.refused("consent", "feedback", "submit")
    project.run("feedback", "dismiss", "L-01", "--reason", "mended")
    assert "Dismissed: mended" in (project.home / "learnings.md").read_text()
    assert project.run("feedback", "export", "--json").json["ids"] == []
