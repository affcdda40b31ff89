import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flywheel.protocol.pauses import outcomes


def answering(project, name, *steps):
    """A worker whose agent plays `steps` whatever it is asked."""
    feed = ["sh", "-c", 'echo "$0" | "$@"', project.agent.script(*steps)]
    return project.agent.worker(name=name, model=name, command=feed + project.agent.command)


def test_every_model_is_probed_and_its_failure_named(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "hunter2hunter2")
    errors = {
        "poor": (400, "Credit balance is too low"),
        "capped": (403, "Key limit exceeded"),
        "shy": (404, "No endpoints found matching your data policy"),
        "stranger": (401, "invalid key hunter2hunter2"),
        "broken": (500, "oops" * 100),
    }
    project.configure(
        workers=[
            project.agent.worker(fallbacks=[{"model": "spare"}]),
            *(
                answering(project, name, {"error": {"status": status, "message": message}})
                for name, (status, message) in errors.items()
            ),
            project.agent.worker(name="absent", model="absent", command=["no-such-agent"]),
        ]
    )
    result = project.run("doctor", "--record", code=1)
    assert "integration branch: main (detected)" in result.err
    assert result.out.startswith("scripted: ok\nspare: ok\npoor: credits (")
    probes = project.events()
    assert {event.model: event.reason for event in probes} == {
        "scripted": "ok",
        "spare": "ok",
        "poor": "credits",
        "capped": "key limit",
        "shy": "consent required",
        "stranger": "auth missing",
        "broken": "error",
        "absent": "error",
    }
    assert "hunter2" not in result.out + str(probes)
    assert max(len(event.note) for event in probes) == len("flywheel doctor: ") + 200
    assert str(project.root) not in {call.cwd for call in project.agent.calls()}
    project.verify()


def test_a_good_probe_counts_only_when_it_is_recorded(project):
    project.unit("a", [{"error": {"status": 400, "message": "no"}}])
    project.run("run", "a", code=4)
    project.run("doctor")
    assert list(outcomes(project.state, "scripted"))
    project.run("doctor", "--record", "--worker", "default")
    assert not list(outcomes(project.state, "scripted"))


@pytest.mark.slow
def test_an_agent_that_hangs_is_ended(project):
    project.configure(workers=[answering(project, "slow", {"hang": 600})])
    assert "no stop (timeout)" in project.run("doctor", "--timeout", "1s", code=1).out


def test_the_repository_is_checked_too(project):
    project.configure(integration={"branch": "trunk"})
    project.run("note", "begun")
    (project.home / ".gitignore").unlink()

    def warnings():
        checks = project.run("doctor", "--json").json["checks"]
        return {check["name"]: check["detail"] for check in checks if check["level"] == "warn"}

    found = warnings()
    assert found["integration branch"] == "trunk does not resolve"
    assert "untracked" in found["ledger"]
    (project.home / ".gitattributes").unlink()
    project.git("add", ".flywheel/events.jsonl")
    assert "merge=union" in warnings()["ledger"]


def test_a_local_server_is_asked_for_its_models_first(project):
    class Models(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/v1/models" else 404)
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"id": "other"}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Models) as server:
        url = f"http://127.0.0.1:{server.server_port}/v1"
        project.run("init", "--local", "qwen", "--local-url", url)
        project.run("config", "set", "workers.local.command", "true")
        threading.Thread(target=server.handle_request, daemon=True).start()
        assert "model not pulled" in project.run("doctor", "--worker", "local", code=1).out
    assert "local endpoint down" in project.run("doctor", "--worker", "local", code=1).out
