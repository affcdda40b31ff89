"""A recorded claude or opencode stream, played as if it were an agent. It changes no file."""

from collections.abc import Iterator

from flywheel.streams._attempt import Command, Context, Launch
from flywheel.streams._claude import ClaudeParser
from flywheel.streams._observations import Observation, Parser
from flywheel.streams._opencode import OpencodeParser


def command(launch: Launch) -> Command:
    return Command(args=(launch.recording,))


class SimParser(Parser):
    """The two have no type of line in common, so each can be shown them all."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._parsers = (ClaudeParser(context), OpencodeParser(context))

    def read(self, line: bytes) -> Iterator[Observation]:
        for parser in self._parsers:
            yield from parser.read(line)

    def close(self, rc: int | None) -> Iterator[Observation]:
        for parser in self._parsers:
            yield from parser.close(rc)
