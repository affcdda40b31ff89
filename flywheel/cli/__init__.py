"""The command line: arguments in, one library call, text out.

Each module of `commands` is one command. Its docstring is its help, `GROUP` places it in
`flywheel --help`, `arguments` declares its flags and `run` returns its exit code. A command
imports the library inside `run`, which keeps start-up fast.
"""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from itertools import takewhile

from flywheel.cli._output import begin_command, complain, end_command
from flywheel.cli._parsing import command_names, load, overview, parse
from flywheel.errors import Exit, FlywheelError, UsageError

__all__ = ["main"]

_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # imports alone would set off a hundred at the default


def main(argv: Sequence[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:  # the shell's Tab key
        from flywheel.cli._completion import complete

        complete()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    name, words = _split(sys.argv[1:] if argv is None else argv)
    begin_command()
    try:
        code = _run(name, words)
        sys.stdout.flush()
        return code
    except FlywheelError as error:
        complain(f"flywheel {name}: {error}")
        return error.exit_code
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except OSError as error:
        complain(f"flywheel {name}: {error}")
        return Exit.ERROR
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        end_command()


def _split(argv: Sequence[str]) -> tuple[str, list[str]]:
    """The command's name, which is empty for the overview, and its words."""
    verbose = list(takewhile(lambda word: word in ("-v", "-verbose", "--verbose"), argv))
    name, *words = argv[len(verbose) :] or [_bare_command()]
    if name in ("help", "-h", "-help", "--help"):
        return (words[0], ["--help"]) if words else ("", [])
    return "version" if name in ("-version", "--version") else name, [*verbose, *words]


def _bare_command() -> str:
    """The floor in a factory; anywhere else a newcomer needs the overview."""
    from flywheel.paths import Paths

    try:
        Paths.find()
    except (FlywheelError, OSError):
        return "help"
    return "factory"


def _run(name: str, words: list[str]) -> int:
    if not name:
        print(overview())
        return Exit.OK
    if name not in command_names():
        from difflib import get_close_matches

        meant = get_close_matches(name, command_names(), n=1)
        raise UsageError("no such command", fix=f"try `flywheel {meant[0] if meant else '--help'}`")
    args = parse(name, words)
    if not args.verbose:
        return int(load(name).run(args))
    from flywheel.cli._verbose import verbosely

    with verbosely(name):
        return int(load(name).run(args))
