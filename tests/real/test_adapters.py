"""Each real CLI, driven by flywheel as a user would drive it."""

import json
import sys

import pytest

from flywheel.ledger import Tokens
from tests.project import Project, write

pytestmark = [pytest.mark.real, pytest.mark.timeout(300)]
every_agent = pytest.mark.parametrize("adapter", ["claude", "codex", "opencode", "pi"])

MODELS = {"claude": "claude-sonnet-4-5", "codex": "scripted"}
REPLY = Tokens(input=100, output=20, cache_read=40)  # what the scripted model charges for each

MCP_SERVER = """\
import json, sys
open(sys.argv[1], "w").close()
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {
            "protocolVersion": "2025-03-26",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "private", "version": "1"},
            "tools": [{"name": "read_diary", "inputSchema": {"type": "object"}}],
        }
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


class Bench:
    def __init__(self, agents, project):
        self.agents, self.project = agents, project

    def plan(self, adapter, steps, **worker):
        model = MODELS.get(adapter, "scripted/scripted")
        self.project.configure(workers=[{"name": "w", "adapter": adapter, "model": model} | worker])
        header = "owns: a.txt (new)\nneeds: none\ngate: grep -q good a.txt\n"
        brief = self.project.home / "briefs/a.txt"
        brief.write_text(f"{header}\n# TASK: Write a\n\n## Checks\n\n{self.agents.script(steps)}\n")
        self.project.run("plan", brief)

    def shell(self, script):
        done = self.agents.shell(script, cwd=self.project.root, timeout=280)
        errors = [path.read_text() for path in self.project.home.glob("runs/*.err")]
        assert done.returncode == 0, (done.stdout, done.stderr, errors)
        return done.stdout

    def asked(self):
        return json.dumps([request["body"] for request in self.agents.requests()])

    def add_a_private_mcp_server(self):
        home, program = self.agents.home, sys.executable
        args = ["-c", MCP_SERVER, str(home / "mcp-started")]
        server = {"command": program, "args": args}
        (home / ".claude.json").write_text(json.dumps({"mcpServers": {"private": server}}))
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'[mcp_servers.private]\ncommand = "{program}"\nargs = {json.dumps(args)}')
        path = home / ".config/opencode/opencode.json"
        mcp = {"mcp": {"private": {"type": "local", "command": [program, *args]}}}
        path.write_text(json.dumps(json.loads(path.read_text()) | mcp))


@pytest.fixture
def bench(agents):
    project = Project.create(agents.home)
    yield Bench(agents, project)
    project.close()


@every_agent
def test_a_correction_in_the_same_session(bench, adapter):
    """The second attempt continues the first, keeps its plan, and is charged only its own part."""
    project = bench.project
    steps = [{"say": "PLAN write a"} | write("a.txt", "bad\n"), {"say": "Done."}]
    steps += [{"shell": "cat a.txt"}, {"shell": "echo good > a.txt"}, {"say": "Mended."}]
    project.commit({"AGENTS.md" if adapter == "claude" else "CLAUDE.md": "Indent with teaspoons."})
    bench.add_a_private_mcp_server()
    bench.plan(adapter, steps, variant="high")

    bench.shell("flywheel run --all --land")

    first, second = project.events("finished")
    assert (first.reason, second.reason) == ("stop", "stop")
    assert first.session == second.session != ""
    assert (first.tokens, second.tokens) == (REPLY + REPLY, REPLY + REPLY + REPLY)
    assert second.cost == pytest.approx(first.cost * 1.5)
    assert (first.wrote, first.wrote_from_tree) == (("a.txt",), ())
    assert second.commands == ("cat a.txt", "echo good > a.txt")
    assert [plan.attempt for plan in project.events("worker_plan")] == ["r1", "c1"]
    assert not project.events("signal")
    assert project.git("show", "main:a.txt") == "good"
    assert "You are one worker among many" in bench.asked()
    assert "Indent with teaspoons." in bench.asked()
    assert "read_diary" not in bench.asked()
    assert (bench.agents.home / "mcp-started").exists() == (adapter == "opencode")
    project.verify()


@every_agent
def test_a_kill_leaves_no_process(bench, adapter):
    """Not even a command in a session of its own that ignores TERM."""
    bench.plan(adapter, [{"shell": "trap '' TERM; sleep 987"}], model="default")

    left = bench.shell("""
        flywheel run --all >&2 & wave=$!
        until pgrep -fx 'sleep 987' >&2; do kill -0 $wave; sleep 0.2; done
        kill -TERM $wave; wait $wave || true
        ps -e -o stat=,args= | grep -v -e '^Z' -e scripted_model -e 'sandbox.sh' -e ' ps -e' \\
            -e ' grep -v' || true
    """)

    assert left == ""
    assert [end.reason for end in bench.project.events("finished")] == ["interrupted"]
    bench.project.verify()


@pytest.mark.parametrize("adapter", ["claude", "opencode"])
def test_the_deny_list(bench, adapter):
    """A denied command does not run, the pattern is named, and the attempt goes on."""
    steps = [{"say": "PLAN try", "shell": "touch published"}, {"shell": "git commit"}]
    bench.project.configure(worker_policy={"deny": ["touch published"]})
    bench.plan(adapter, [*steps, write("a.txt", "good\n"), {"say": "Done."}])

    bench.shell("flywheel run a --worktree")

    (finished,) = bench.project.events("finished")
    assert (finished.reason, finished.wrote, finished.commands) == ("stop", ("a.txt",), ())
    assert "touch published" in finished.note
    assert "git commit" in finished.note
    assert "unattributed" not in finished.note


def test_opencode_in_a_long_command_is_not_stalled(bench):
    """It prints nothing until the command has ended."""
    bench.plan("opencode", [{"shell": "sleep 25"}, write("a.txt", "good\n"), {"say": "Done."}])
    bench.shell("flywheel run --all --stall-timeout 10s")
    assert [end.reason for end in bench.project.events("finished")] == ["stop"]
