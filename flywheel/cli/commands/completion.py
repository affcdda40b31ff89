"""Print the code that makes a shell complete commands, flags and task ids.

Example:
  flywheel completion bash >> ~/.bashrc
  flywheel completion zsh >> ~/.zshrc
  flywheel completion fish > ~/.config/fish/completions/flywheel.fish
"""

import argparse

from flywheel.cli._output import show

GROUP = "Other"


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: argparse.Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    show(shellcode(["flywheel"], shell=args.shell))
    return 0
