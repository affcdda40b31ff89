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
