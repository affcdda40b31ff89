"""What lint knows of Go and JavaScript projects."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Protocol

from flywheel.protocol import owns

_RUNNER = re.compile(
    r"(?:^|[;&|(]|\b(?:npx|bunx|yarn|pnpm|exec|dlx|cross-env|c8|nyc)(?:\s+-\S*)*\s)"
    r"\s*(?:\w+=\S*\s+)*(?:\S*/\.bin/)?"
    r"(jest|vitest|mocha|ava|tap|jasmine|uvu|karma|playwright|cypress|bun test"
    r"|(?:node|tsx)(?=\s[^;&|]*(?<!\S)--test(?!\S)))(?![\w./-])"
)
_GO_IMPORT = re.compile(r'^import\s*(?:\(([^)]*)\)|([^\n"]*"[^"\n]*"))', re.MULTILINE)


class Files(Protocol):
    def paths(self) -> Iterable[str]: ...

    def read(self, path: str, /) -> str:
        """A file's text, or "" if it cannot be read."""


def runners_in(command: str) -> set[str]:
    """The JavaScript test runners that a shell command starts."""
    return {"node --test" if n in ("node", "tsx") else n for n in _RUNNER.findall(command)}


class Toolchains:
    """Reads each file once, however many briefs ask."""

    def __init__(self, files: Files) -> None:
        self._files = files

    @cached_property
    def full_suite(self) -> str:
        """A pattern for the gates that run all of the project's tests, or ""."""
        if self._files.read("go.mod"):
            return r"go test\b.*\./\.\.\."
        script = self._manifest("package.json", "scripts").get("test")
        if isinstance(script, str) and script and "no test specified" not in script:
            return rf"\b(npm|pnpm|yarn|bun)( run)? (test|t)(?![\w:-])|{re.escape(script)}\s*($|&&)"
        return ""

    @cached_property
    def test_runners(self) -> set[str]:
        """The runners that any package.json names in its scripts or its dependencies."""
        found: set[str] = set()
        for path in self._named("package.json"):
            commands = list(self._manifest(path, "scripts").values())
            for section in ("dependencies", "devDependencies"):
                commands += (n.lstrip("@").split("/")[0] for n in self._manifest(path, section))
            found.update(*(runners_in(c) for c in commands if isinstance(c, str)))
        return found

    def unowned_importer_tests(self, entries: tuple[str, ...]) -> list[str]:
        """The tests of other Go packages that import one whose code the unit owns."""
        if not self._go_sources or owns.is_everything(entries):
            return []
        code = (path for path in self._go_sources if not path.endswith("_test.go"))
        changed = {posixpath.dirname(path) for path in code if owns.covers(entries, path)}
        importers = {folder for package in changed for folder in self._go_importers[package]}
        return [
            path
            for path in self._go_sources
            if path.endswith("_test.go")
            and posixpath.dirname(path) in importers - changed
            and not owns.covers(entries, path)
        ]

    @cached_property
    def _go_sources(self) -> list[str]:
        paths = self._files.paths()
        return sorted(p for p in paths if p.endswith(".go") and "vendor" not in p.split("/"))

    @cached_property
    def _go_importers(self) -> dict[str, set[str]]:
        """A package's folder -> the folders that import it."""
        modules = {
            name[1]: posixpath.dirname(path)
            for path in self._named("go.mod")
            if (name := re.search(r'^module\s+"?([^\s"]+)', self._files.read(path), re.MULTILINE))
        }
        importers: dict[str, set[str]] = defaultdict(set)
        for path in self._go_sources:
            blocks = "".join(map("".join, _GO_IMPORT.findall(self._files.read(path))))
            for imported in re.findall(r'"([^"\n]*)"', blocks):
                for module, root in modules.items():
                    if f"{imported}/".startswith(f"{module}/"):
                        package = (root + imported.removeprefix(module)).strip("/")
                        importers[package].add(posixpath.dirname(path))
        return importers

    def _named(self, name: str) -> list[str]:
        paths = (path for path in self._files.paths() if posixpath.basename(path) == name)
        return [path for path in paths if "node_modules" not in path.split("/")]

    def _manifest(self, path: str, section: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._files.read(path))[section])
        except (ValueError, LookupError, TypeError):
            return {}  # the package manager will say what is wrong with it
