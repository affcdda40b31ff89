import os

import pytest
from hypothesis import settings

from tests.project import Project

pytest_plugins = ["tests.cluster", "tests.sshd"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees the user's git config, flywheel variables or trees."""
    home = tmp_path_factory.mktemp("user")
    for name in list(os.environ):
        if name.startswith(("GIT_", "FLYWHEEL_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def project(tmp_path):
    """A repository with one commit, set up for the scripted agent."""
    project = Project.create(tmp_path)
    yield project
    project.close()
