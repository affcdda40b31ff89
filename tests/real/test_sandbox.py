import pytest

pytestmark = pytest.mark.real


def test_the_sandbox_has_our_tools_and_nothing_else(agents, tmp_path, monkeypatch):
    """It has no network but loopback, and none of the caller's variables."""
    monkeypatch.setenv("OUTSIDE", "leaked")
    done = agents.shell(
        "hash flywheel python node git; echo ${OUTSIDE-unset}; ip -br link show up",
        cwd=tmp_path,
    )
    outside, *links = done.stdout.splitlines()
    assert (outside, [link.split()[0] for link in links]) == ("unset", ["lo"])


@pytest.mark.parametrize(
    "command",
    [
        "claude -p --permission-mode acceptEdits",
        "codex exec --skip-git-repo-check --sandbox workspace-write -",
        "opencode run --dir .",
        "pi -p",
    ],
    ids=lambda command: command.split()[0],
)
def test_each_cli_plays_a_script(agents, tmp_path, command):
    """Every CLI finds the scripted model, and the model's log shows it."""
    script = agents.script([{"write": str(tmp_path / "a.txt"), "content": "a\n"}, {"say": "Done."}])
    done = agents.shell(command, input=script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "a.txt").read_text() == "a\n"
    assert {request["step"] for request in agents.requests() if request["script"]} == {0, 1}
