import pytest

pytestmark = pytest.mark.real


def test_claude_is_recorded_and_held_once_but_not_as_a_worker(agents, project):
    project.run("init", "--hooks")
    project.write({"signal": '{"task": "a", "kind": "signal", "signal": "stalled"}'})
    project.run("log", "--json", "signal")
    script = agents.script([{"shell": "flywheel version"}, {"say": "Done."}, {"say": "Noted."}])
    for env, answer in (({}, "Noted."), ({"FLYWHEEL_ATTEMPT": "x"}, "Done.")):
        claude = ("claude", "-p", "--allowedTools", "Bash")
        assert answer in agents.run(*claude, input=script, cwd=project.root, env=env).stdout
        kinds = [event.kind for event in project.events()]
        assert kinds == ["signal", "session_start", "session_command", "session_end"]


def test_opencode_is_recorded_but_not_as_a_worker(agents, project):
    project.run("init", "--hooks")
    script = agents.script([{"shell": "flywheel version"}, {"shell": "true"}, {"say": "Done."}])
    for env in ({}, {"FLYWHEEL_ATTEMPT": "x"}):
        done = agents.run("opencode", "run", input=script, cwd=project.root, env=env)
        assert "Done." in done.stdout, done.stderr
        assert [(event.kind, event.note) for event in project.events()] == [
            ("session_start", ""),
            ("session_command", "flywheel version"),
            ("session_end", ""),
        ]
    assert len({event.session for event in project.events()}) == 1
