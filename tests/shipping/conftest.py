import os
import threading

import pytest

from tests.shipping.hub import SLUG, Hub


@pytest.fixture
def hub(project, monkeypatch):
    """The project's `origin`, and the only server that gh can reach."""
    bare = project.scratch / "remote.git"
    project.git("clone", "-q", "--bare", ".", str(bare))
    project.git("remote", "add", "origin", str(bare))
    for name in list(os.environ):
        if name.startswith(("GH_", "GITHUB_")):
            monkeypatch.delenv(name)
    with Hub(bare) as server:
        own = {"GH_REPO": SLUG, "GH_CONFIG_DIR": str(project.scratch / "gh")}
        for name, value in (server.environment | own).items():
            monkeypatch.setenv(name, value)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()
    assert not server.strangers
