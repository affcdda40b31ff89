"""Watch a real wave in a scratch repository, with no account or network.

Example:
  flywheel demo /tmp/tally
"""

import argparse

from flywheel.cli._output import progress
from flywheel.cli._session import in_factory

GROUP = "Start here"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", nargs="?", metavar="DIR", help="default: a new temporary one")


def run(args: argparse.Namespace) -> int:
    import shlex
    import tempfile
    from pathlib import Path

    import anyio

    from flywheel.cli._wave import wave
    from flywheel.factory.init import init
    from flywheel.factory.plan import plan
    from flywheel.factory.wave.options import Options
    from flywheel.testing import demo

    root = Path(args.dir, args.directory or tempfile.mkdtemp(prefix="flywheel-demo-")).resolve()
    demo.build(root)
    args.dir = str(root)
    paths = anyio.run(init, root).paths
    planned = in_factory(args, lambda factory: plan(factory, [paths.briefs])).planned
    progress(f"Planned {len(planned)} briefs in {root}\n$ flywheel run --all -j 4 --land")
    code = wave(args, None, Options(jobs=4, land=True))
    progress(
        f"\nLook around:\n  cd {shlex.quote(str(root))}\n  git log --stat\n"
        "  flywheel verify --all --log\n"
        "  flywheel factory    # the floor: Enter opens a unit\n"
        "  flywheel report     # the whole run as one web page"
    )
    return code
