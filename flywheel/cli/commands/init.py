"""Set flywheel up in this repository.

Example:
  flywheel init --gate 'make test' --setup 'npm ci'
"""

import argparse

from flywheel.cli._output import show, warn

GROUP = "Start here"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--gate", action="append", default=[], metavar="CMD", help="a project gate; repeatable")
    add("--setup", default="", metavar="CMD", help="prepares each new working tree")
    add("--model", default="", help="the worker's model (default: the agent's own choice)")
    add("--variant", default="", help="the worker's reasoning variant")
    add("--force", action="store_true", help="start flywheel.md afresh")
    tracking = parser.add_mutually_exclusive_group().add_argument
    tracking("--track", action="store_true", help="let git track the ledger and flywheel.md")
    tracking("--ignore", action="store_true", help="name flywheel.md in .gitignore")


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    import anyio

    from flywheel.factory.init import Choices, init

    choices = Choices(
        gates=args.gate,
        setup=args.setup,
        model=args.model,
        variant=args.variant,
        track=args.track,
        ignore=args.ignore,
        force=args.force,
    )
    done = anyio.run(init, Path(args.dir), choices)
    config, worker = done.config, done.config.worker()
    show(f"flywheel is set up in {done.paths.home}")
    show(f"  agent  {worker.adapter}, model {worker.model}")
    show(f"  setup  {config.worktree.setup or 'none (set one with --setup CMD)'}")
    for gate in config.review.group_gates or ["none (set one with --gate CMD)"]:
        show(f"  gate   {gate}")
    show("Next: flywheel plan BRIEF...")
    if not done.has_agent:
        warn(f"{worker.adapter} is not on PATH; install it before `flywheel run`")
    if not done.has_commit:
        warn("the repository has no commit yet; make one before `flywheel run`")
    return 0
