"""Any program as an agent: its output is the report, and its exit status the reason."""

from collections.abc import Iterator

from flywheel.streams._attempt import Command, Context, Launch
from flywheel.streams._observations import Observation, Parser, Result, Started, Text

_REPORT_BYTES = 1 << 20  # the end of the output; the run file has it all


def command(launch: Launch) -> Command:
    return Command(preamble=launch.rules_preamble)


class PlainParser(Parser):
    may_hide_a_call = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._output = bytearray()

    def read(self, line: bytes) -> Iterator[Observation]:
        if not self._output:
            yield Started("")
        self._output += line[-_REPORT_BYTES:] + b"\n"
        del self._output[:-_REPORT_BYTES]

    def close(self, rc: int | None) -> Iterator[Observation]:
        yield Started("")
        yield Text(self._output.decode(errors="replace"))
        yield Result("stop" if rc == 0 else "error")
