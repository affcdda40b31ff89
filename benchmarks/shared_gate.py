"""32 units that share a gate of one second, and the plain git script gating each merge in turn."""

from functools import partial

from benchmarks import wave
from benchmarks._harness import Contender, Sample, Scratch

UNITS, GATE = wave.UNITS[:32], "sleep 1"


def contenders() -> list[Contender]:
    return [
        Contender("flywheel", partial(wave.flywheel, units=UNITS, shared_gate=GATE)),
        Contender("gates in turn", in_turn),
    ]


def in_turn(scratch: Scratch) -> Sample:
    scratch.env["GATE"] = GATE
    return wave.plain_git(scratch, units=UNITS)
