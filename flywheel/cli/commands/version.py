"""Print flywheel's version.

Example:
  flywheel version
"""

import argparse

from flywheel import __version__
from flywheel.cli._output import show

GROUP = "Other"


def arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    show(f"flywheel {__version__}")
    return 0
