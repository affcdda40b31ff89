"""Whether the Python that gates would run imports the root checkout, and not their own tree."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_PYTHON = re.compile(r"(python|pypy)[\d.]*")
_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|[^\s"';&|()<>])+""")
_RUNS_ANYTHING = re.compile(r"make|just|(ba|z)?sh|.*\.sh")
_LAUNCHER = re.compile(rb"""#!(?:/bin/sh\n'''exec' ["']?|\S*/env )?(.*?python[\d.]*)["'\s]""")

# Prints each place in the checkout that is on the import path, or that a package came from.
_PROBE = """\
import glob, json, os, sys, urllib.parse
root, prefix = (os.path.realpath(path) + os.sep for path in (sys.argv[1], sys.prefix))
places = list(sys.path)
for folder in sys.path:
    for file in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "direct_url.json")):
        origin = json.load(open(file))
        if "dir_info" in origin:
            places.append(urllib.parse.unquote(urllib.parse.urlparse(origin["url"]).path))
base = os.path.realpath(sys.base_prefix) + os.sep
for place in (os.path.realpath(place) + os.sep for place in places):
    if place.startswith(root) and not any(
        own.startswith(root) and own != root and place.startswith(own) for own in (prefix, base)
    ):
        sys.exit("imports " + place)
"""


def probe(python: str, root: Path) -> str:
    """A command that fails, saying `imports PATH`, if `python` reaches into `root`."""
    return shlex.join([python, "-c", _PROBE, str(root)])


def interpreters(gates: Iterable[str], tree: Path, env: Mapping[str, str]) -> Iterator[str]:
    """The Pythons that `gates` name, or that run the programs they name."""
    is_python_project = (tree / "pyproject.toml").exists() or (tree / "setup.py").exists()
    for word in {word for gate in gates for word in _WORD.findall(gate)}:
        word = re.sub(r"\$\{?(\w+)\}?", lambda m: env.get(m[1], ""), re.sub("[\"']", "", word))
        if is_python_project and _RUNS_ANYTHING.fullmatch(word):
            word = "python3"
        if not (program := shutil.which(tree / word if "/" in word else word, path=env["PATH"])):
            continue
        if _PYTHON.fullmatch(os.path.basename(program)):
            yield str(program)
        elif os.access(program, os.R_OK):
            with open(program, "rb") as file:
                launcher = _LAUNCHER.match(file.read(1024))
            if launcher and (python := shutil.which(os.fsdecode(launcher[1]), path=env["PATH"])):
                yield python


def names_python(gates: Iterable[str], tree: Path) -> bool:
    """A quick test that spares other projects the search."""
    return any("py" in gate for gate in gates) or any(
        (tree / name).exists() for name in ("pyproject.toml", "setup.py")
    )
