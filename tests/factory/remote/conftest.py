"""Hosts that are this machine under other names, behind a network that a test can break."""

from collections import Counter
from contextlib import asynccontextmanager

import pytest

from flywheel.concurrency import background
from flywheel.factory.remote import link
from flywheel.runtime import LocalHost, Unreachable


class Far:
    """Both a group and its one machine. Any call that is not defined here goes over the network."""

    def __init__(self, name, root):
        self.name, self.root = name, root
        self.calls = Counter()
        self.scripts = []  # each with its input
        self.returned = 0  # bytes that scripts wrote
        self.is_away = lambda: False
        self.loses_reply = lambda: False  # after the call has taken effect

    def entry(self, **settings):
        return {"name": self.name, "ssh": "unused", "slots": 4, "root": str(self.root)} | settings

    @property
    def trees(self):
        return sorted(self.root.glob("*/trees/*"))

    @asynccontextmanager
    async def opened(self):
        self._host = LocalHost()
        async with background() as services:
            services.start_soon(self._host.serve)
            yield self

    def machine(self, name):
        return self

    async def machines(self):
        return [self]

    async def reserve(self, key, name=""):
        return self

    async def release(self, key):
        pass

    def __getattr__(self, method):
        async def call(*args, **keywords):
            self.calls[method] += 1
            if method == "run":
                self.scripts.append(args)
            if not self.is_away():
                result = await getattr(self._host, method)(*args, **keywords)
                self.returned += len(result.output) if method == "run" else 0
                if not (self.is_away() or self.loses_reply()):
                    return result
            raise Unreachable(f"host {self.name} does not answer")

        return call


@pytest.fixture
def hosts(project, monkeypatch):
    """Two of them, which the project is yet to be told of."""
    known = {name: Far(name, project.scratch / f"{name}'s disk") for name in ("far", "other")}
    monkeypatch.setattr(
        "flywheel.factory.remote.hosts.open_group", lambda settings: known[settings.name].opened()
    )
    monkeypatch.setattr(link, "_LONGEST_PAUSE", 0.02)
    return known


@pytest.fixture
def far(project, hosts):
    project.configure(hosts=[hosts["far"].entry()])
    return hosts["far"]
