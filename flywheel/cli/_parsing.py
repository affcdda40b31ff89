"""Finding commands, and reading their flags as the protocol's tools write them."""

import argparse
import os
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from flywheel.errors import UsageError

GROUPS = ("Start here", "Plan", "Measure and land", "Review", "Watch", "Operate", "Ledger", "Other")
_FIRST_STEPS = ("demo", "init", "plan", "run", "status")


def command_names() -> list[str]:
    modules = os.listdir(os.path.join(os.path.dirname(__file__), "commands"))
    return sorted(m[:-3].replace("_", "-") for m in modules if m.endswith(".py") and m[0] != "_")


def load(name: str) -> ModuleType:
    return import_module(f"flywheel.cli.commands.{name.replace('-', '_')}")


def summary(name: str) -> str:
    return (load(name).__doc__ or "").splitlines()[0]


def overview() -> str:
    from textwrap import fill

    commands = {name: load(name) for name in (*_FIRST_STEPS, *command_names())}
    lines = [
        "usage: flywheel COMMAND [ARGUMENTS]",
        "",
        "Run many coding agents at once, and land only the work that passes your gates.",
    ]
    for group in GROUPS:
        if members := [name for name, m in commands.items() if group == m.GROUP]:
            lines += ["", f"{group}:"]
            lines += (
                fill(f"  {name:12}{summary(name)}", 79, subsequent_indent=" " * 14)
                for name in members
            )
    return "\n".join([*lines, "", "`flywheel COMMAND --help` gives its flags and an example."])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message, fix=f"see `{self.prog} --help`")

    def print_help(self, file: object = None) -> None:
        print(self.format_help(), end="", flush=True)  # argparse would hide a closed pipe


def parser_for(name: str) -> argparse.ArgumentParser:
    command = load(name)
    parser = _Parser(
        prog=f"flywheel {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.arguments(parser)
    parser.add_argument("--dir", default=".", help="work in this directory's repository")
    parser.add_argument("-v", "--verbose", action="store_true", help="print diagnostics on stderr")
    return parser


def parse(name: str, words: list[str]) -> argparse.Namespace:
    """Flags take one dash or two, anywhere among the positionals; a value may start with a dash."""
    parser = parser_for(name)
    known = parser._option_string_actions
    flags: list[str] = []
    positionals: list[str] = []
    pending = iter(words)
    for word in pending:
        flag, equals, value = word.partition("=")
        flag = f"-{flag}" if f"-{flag}" in known else flag
        if word == "--":
            positionals += pending
        elif not word.startswith("-") or word == "-" or word[1] in "0123456789.":  # a number
            positionals.append(word)
        elif flag not in known:
            flags.append(word)
        elif known[flag].nargs == 0 and value in ("true", "false"):
            flags += [flag] if value == "true" else []
        elif equals:
            flags.append(f"{flag}={value}")
        elif known[flag].nargs is None and (following := next(pending, None)) is not None:
            flags += [f"{flag}={following}"] if following else [flag, ""]
        else:
            flags.append(flag)
    return parser.parse_args([*flags, "--", *positionals] if positionals else flags)
