"""CPU time to replay 200 MB of each agent's output."""

from functools import partial

from benchmarks._harness import Contender
from benchmarks._streams import replay
from benchmarks.replay import FILE_BYTES


def contenders() -> list[Contender]:
    agents = ("claude", "codex", "opencode", "pi")
    return [Contender(agent, partial(replay, agent, file_bytes=FILE_BYTES)) for agent in agents]
