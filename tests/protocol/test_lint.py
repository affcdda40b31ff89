from typing import Any

import pytest

from flywheel.config import Config, default_document, from_document
from flywheel.protocol.lint import gate_word_problem, lint
from flywheel.protocol.toolchains import Toolchains

BODY = "\n\n# TASK: t\n\nAt most one write per response.\n\n## Checks\n"
HEADER = "needs: none\nowns: src/a.py\ngate: make\n"


class Project:
    def __init__(self) -> None:
        self.toolchains = Toolchains(self)

    def read(self, path: str) -> str:
        return ""

    def paths(self) -> list[str]:
        return ["src/a.py", "app/[id]/page.tsx", "odd[", "flywheel.md"]

    def is_dir(self, path: str) -> bool:
        return any(file.startswith(f"{path}/") for file in self.paths())

    def exists(self, path: str) -> bool:
        return path in self.paths() or self.is_dir(path)

    def is_command(self, word: str) -> bool:
        return word in ("make", "git", "as")


def codes(text: str, **settings: Any) -> str:
    """The findings' codes, a warning's followed by a question mark."""
    config = from_document(default_document("claude", "m") | settings)
    findings = lint(text.encode(errors="surrogateescape"), config, Project())
    assert all(finding.message and finding.fix for finding in findings)
    return " ".join(finding.code + "?" * (not finding.problem) for finding in findings)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("owns: src, src/, **/*.py, **, b.py (new), app/[id]/page.tsx, odd[, !src/x", ""),
        ("owns:\n  - src\nkind: Fix\ndate: today", ""),
        ("gates: make", "misspelt-key"),
        ("\nown: src", "misspelt-key"),
        ("needs_env: A", "misspelt-key"),
        ("Depends on: t1", "misspelt-key"),
        ("colour: red", "unknown-key?"),
        ("skills: x", "unknown-key?"),
        ("gate:", "empty-value"),
        ("exclusive:", "empty-value"),
        ("gate: make\n  && make more", "dangling-line"),
        ("author: me\n  gate: make more", "dangling-line"),
        ("Some prose.\ngate: make more", "outside-header"),
        ("owns: none", "owns-none-mixed"),
        ("owns: b.py, *.md", "owns-missing owns-missing"),
        ("owns: src/a.py/", "owns-not-folder"),
        ("owns: /etc, src/../../x (new)", "owns-outside owns-outside"),
        ("owns: src/[a", "owns-pattern"),
        ("owns: src/{a,b}.py", "owns-pattern owns-pattern"),
        ("owns: !docs/", "owns-idle-negation?"),
        ("needs-env: A=secret", "bad-variable"),
        ("needs-state: ../x, y (lnk)", "needs-state-outside needs-state-mode"),
        ("kind: epic", "unknown-kind"),
        ("live-gate: make", "live-gate-repeats"),
        ("gate: run the tests", "gate-command"),
        ("gate[loud]: make", "unknown-marker?"),
        ('gate: echo "`x`"', "gate-backtick?"),
        ("gate: echo '\"`x`\"'", ""),
        ("gate: git diff --check HEAD", "gate-diffs-head?"),
        ("review: search the web", "no-web-tools?"),
        ("review: \0", "not-text"),
        ("review: caf\udce9", "not-text"),
    ],
)
def test_one_line(line: str, expected: str) -> None:
    """A line added to a good header is faulted for exactly what is wrong with it."""
    assert codes("\ufeff" + HEADER + line + BODY) == expected


def test_empty() -> None:
    """An empty file lacks everything, and problems come first."""
    assert codes("") == "no-owns no-gate no-task-heading no-checks no-needs? no-write-rule?"


def test_keys_in_the_body() -> None:
    """A key in the body is pointed out, unless it is code or a sentence."""
    assert codes(HEADER + BODY + "- **gate:** make more") == "outside-header?"
    assert codes(HEADER + BODY + "```\ngate: x\n```\nReview: the code\n\n    gate: y") == ""


def test_the_config_counts() -> None:
    """The project's gates, setup and lint settings change what is wrong."""
    assert codes("needs: -\nowns: none" + BODY, review={"group_gates": ["make"]}) == ""
    assert codes(HEADER + "gate: tox" + BODY, lint={"gate_commands": ["tox"]}) == ""
    assert codes(HEADER + "gate: tox" + BODY, worktree={"setup": "x"}) == "gate-awaits-setup?"
    assert codes(HEADER + "gate: <todo>" + BODY, worktree={"setup": "x"}) == "gate-command"
    assert codes(HEADER + BODY, lint={"full_suite": "make all"}) == "no-full-suite?"
    assert codes(HEADER + BODY, lint={"full_suite": "("}) == "bad-full-suite"


@pytest.mark.parametrize(
    "command",
    [
        "make;make",
        "A=1 B='x y' make",
        "A=$(make x) tox",
        "PATH=bin:$PATH tox",
        "(cd src && make)",
        "(make test)",
        "(( 1 ))",
        "! git grep x",
        "{ make; }",
        "[ -f x ]",
        "for f in *; do :; done",
        "f() { make; }; f",
        "2>&1 make",
        "./later.sh",
        ".venv/bin/pytest",
        '"$PYTHON" -m x',
    ],
)
def test_commands(command: str) -> None:
    """Whatever a shell might well run is let through."""
    assert gate_word_problem(command, Config(), Project().is_command) == ""


@pytest.mark.parametrize(
    "command",
    ["(as the brief)", "<tests>", "TODO", "A=1 tox", "(tox)", "`make`", "# make", "|", ""],
)
def test_not_commands(command: str) -> None:
    """Placeholders, unknown programs and gates that would run nothing are caught."""
    assert gate_word_problem(command, Config(), Project().is_command)
