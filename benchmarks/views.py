"""Every view at 100 and at 20,000 landed units, of 50 events each."""

from functools import partial

from benchmarks._harness import Contender, Failed, Sample, Scratch
from benchmarks._ledgers import UNITS, project
from benchmarks.wave import BRIEF, HERE

# Each with words that its output must hold.
VIEWS = {
    "status": ("status", "landed"),
    "explain": ("explain old-00042", "8 attempts"),
    "watch": ("watch --once", "landed"),
    "context": ("context", "landed"),
    "handoff": ("handoff --stdout", "landed"),
    "trace": ("trace nobody", "no event"),
    "cost": ("cost", "old-00042"),
    "stats": ("stats", "first pass"),
    "by model": ("stats --by model --kind --metrics", "claude sonnet"),
    "fleet": ("fleet status", "idle"),
    "logs": ("logs unit-new", "finished stop"),
    "diff": ("diff unit-new", "+++ b/unit-new.txt"),
}


def contenders() -> list[Contender]:
    return [
        Contender(f"{name} {units}", partial(view, name, units))
        for name in VIEWS
        for units in (100, UNITS)
    ]


def view(name: str, units: int, scratch: Scratch) -> Sample:
    repo, (command, expected) = project(units), VIEWS[name]
    brief = repo / ".flywheel/briefs/unit-new.txt"
    if not brief.exists():  # a real unit, with a run file and a change
        (scratch.bin / "claude").symlink_to(HERE / "fake_claude.sh")
        brief.write_text(BRIEF.format(unit="unit-new"))
        scratch.run("flywheel", "plan", brief, cwd=repo)
        scratch.run("flywheel", "run", "unit-new", cwd=repo)
    scratch.run("flywheel", "fleet", "add", cwd=repo)
    sample = scratch.time("flywheel", *command.split(), cwd=repo)
    if expected not in sample.output:
        raise Failed(f"`{command}` did not print {expected!r}")
    return sample
