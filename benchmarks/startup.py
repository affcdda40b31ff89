"""Twenty runs of `status` and of `--help`, and of a Python that imports msgspec and argparse."""

from functools import partial

from benchmarks._harness import Contender, Sample, Scratch
from benchmarks._ledgers import project

REPEAT = 'for run in $(seq 20); do "$@" || exit; done'


def contenders() -> list[Contender]:
    return [
        Contender("bare Python", partial(repeat, ("python", "-c", "import msgspec, argparse"))),
        Contender("status", partial(repeat, ("flywheel", "status"))),
        Contender("--help", partial(repeat, ("flywheel", "--help"))),
    ]


def repeat(command: tuple[str, ...], scratch: Scratch) -> Sample:
    return scratch.time("sh", "-c", REPEAT, "sh", *command, cwd=project(0))
