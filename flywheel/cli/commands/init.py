"""Set flywheel up in this repository, and detect how the project is installed and tested.

Example:
  flywheel init
  flywheel init --gate 'make test' --setup 'npm ci'
"""

import argparse
from typing import TYPE_CHECKING

from flywheel.cli._output import show, warn
from flywheel.errors import UsageError

if TYPE_CHECKING:
    from flywheel.factory.init import Initialised

GROUP = "Start here"


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--gate", action="append", default=[], metavar="CMD", help="a project gate; repeatable")
    add("--setup", metavar="CMD", help="prepares each working tree; '' for none")
    add("--model", default="", help="the worker's model (default: the agent's own choice)")
    add("--variant", default="", help="the worker's reasoning variant")
    add("--force", action="store_true", help="start flywheel.md afresh")
    add("--agents-md", action="store_true", help="describe flywheel in AGENTS.md")
    add("--hooks", action="store_true", help="record claude's and opencode's sessions")
    add("--git-hooks", action="store_true", help="check commits and pushes")
    add("--ci", action="store_true", help="verify the ledger on pull requests; implies --track")
    add("--local", default="", metavar="MODEL", help="add a worker that uses this local model")
    add("--local-url", default="", metavar="URL", help="its OpenAI-compatible server")
    tracking = parser.add_mutually_exclusive_group().add_argument
    tracking("--track", action="store_true", help="let git track the ledger and flywheel.md")
    tracking("--ignore", action="store_true", help="name flywheel.md in .gitignore")


def run(args: argparse.Namespace) -> int:
    import shlex
    from pathlib import Path

    import anyio

    from flywheel.factory.hooks import install
    from flywheel.factory.init import Choices, init

    if args.local_url and not (args.local and args.local_url.startswith(("http://", "https://"))):
        raise UsageError("--local-url needs --local and an http(s) URL", fix="see --help")
    choices = Choices(
        gates=args.gate,
        setup=args.setup,
        model=args.model,
        variant=args.variant,
        track=args.track or args.ci,
        ignore=args.ignore,
        force=args.force,
    )
    done = anyio.run(init, Path(args.dir), choices)
    worker = done.config.worker()
    show(f"flywheel is set up in {done.paths.home}")
    show(f"  agent  {worker.adapter}, model {worker.model}")
    _show_project(done)
    written = [
        *(install.agents_md(done.paths) if args.agents_md else ()),
        *(install.session_hooks(done.paths) if args.hooks else ()),
        *(anyio.run(install.git_hooks, done.paths) if args.git_hooks else ()),
        *(install.ci(done.paths) if args.ci else ()),
        *(install.local_worker(done.paths, args.local, args.local_url) if args.local else ()),
    ]
    for path in written:
        show(f"  file   {done.paths.relative(path)}")
    show("Next: flywheel plan --list TODO.md, or flywheel plan BRIEF...")
    for key in ("model", "variant"):
        if getattr(args, key) not in ("", getattr(worker, key)):
            change = shlex.join([f"workers.{worker.name}.{key}", getattr(args, key)])
            warn(f"the config was kept; to change its {key}: flywheel config set {change}")
    if args.ci:
        warn(
            "the workflow fails until the repository variable FLYWHEEL_PACKAGE names your flywheel"
        )
    if not done.has_agent:
        warn(f"{worker.adapter} is not on PATH; install it before `flywheel run`")
    if not done.has_commit:
        warn("the repository has no commit yet; make one before `flywheel run`")
    return 0


def _show_project(done: "Initialised") -> None:
    import shlex
    import shutil

    found, setup = done.detected, done.config.worktree.setup
    gates = done.config.review.group_gates
    if found.toolchains:
        where = "" if found.folder == "." else f" in {found.folder}"
        show(f"  found  {', '.join(toolchain.name for toolchain in found.toolchains)}{where}")
    show(f"  setup  {setup or 'none'}")
    for gate in gates or ["none"]:
        show(f"  gate   {gate}")
    if done.excluded:
        show(f"  git now ignores {' '.join(done.excluded)} (in .git/info/exclude)")
    show("To change them: flywheel init --setup CMD --gate CMD")
    for doubt in found.doubts if not (setup and gates) else ():
        warn(f"cannot tell what to run: {doubt}")
    if not gates and found.gates:
        flags = ["--setup", found.setup] if found.setup and not setup else []
        flags += [word for gate in found.gates for word in ("--gate", gate)]
        warn(f"the config was kept, and has no gate; this fits: flywheel init {shlex.join(flags)}")
    elif not gates:
        warn("cannot tell how this project is tested; say how with `flywheel init --gate CMD`")
    used = " ".join([setup, *gates]).split()
    for program in (toolchain.program for toolchain in found.toolchains):
        if program in used and not shutil.which(program):
            warn(f"{program} is not on PATH; install it before `flywheel run`")
