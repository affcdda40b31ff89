import json

import pytest

pytestmark = pytest.mark.real


def test_every_agent_answers_a_probe(agents, tmp_path):
    names = ("claude", "codex", "opencode", "pi")
    workers = [{"name": name, "adapter": name, "model": "default"} for name in names]
    (tmp_path / ".flywheel").mkdir()
    (tmp_path / ".flywheel/config.json").write_text(json.dumps({"version": 1, "workers": workers}))
    done = agents.shell(
        "git init -q -b main; git commit -q --allow-empty -m Start; flywheel doctor --json",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    probes = json.loads(done.stdout)["probes"]
    assert [(probe["adapter"], probe["result"]) for probe in probes] == [(n, "ok") for n in names]
    assert all(probe["tokens"]["output"] for probe in probes)
