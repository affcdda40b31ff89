"""40 one-file units, 8 at once, landed in a repository of 5,000 files."""

from functools import partial

from benchmarks import wave
from benchmarks._harness import Contender


def contenders() -> list[Contender]:
    work = {"units": wave.UNITS[:40], "jobs": "8", "files": 5000}
    return [
        Contender("flywheel", partial(wave.flywheel, **work)),
        Contender("plain git", partial(wave.plain_git, **work)),
    ]
