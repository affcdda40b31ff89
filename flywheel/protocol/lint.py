"""What is wrong with a brief, found before an agent is paid to find it."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from flywheel.config import Config
from flywheel.errors import FlywheelError
from flywheel.files import is_text, text_of
from flywheel.ledger import Header
from flywheel.protocol import brief, globs, owns
from flywheel.protocol.markdown import prose
from flywheel.protocol.phrases import some
from flywheel.protocol.toolchains import Toolchains, runners_in

ONLY_WARN_AT_PLAN = frozenset({"no-task-heading", "no-checks", "owns-missing"})
QUIET_AT_PLAN = frozenset({"no-needs", "no-write-rule", "gate-awaits-setup"})

_WRITE_RULE = "At most one write per response"
_SHELL_WORDS = frozenset({
    ".", ":", "alias", "builtin", "case", "cd", "command", "declare", "echo", "eval", "exec",
    "exit", "export", "false", "for", "function", "hash", "if", "kill", "let", "mapfile", "popd",
    "printf", "pushd", "pwd", "read", "readonly", "select", "set", "shopt", "source", "test",
    "time", "trap", "true", "type", "typeset", "ulimit", "umask", "unset", "until", "wait", "while",
})  # fmt: skip
_FILLER = frozenset({"a", "the", "as", "same", "see", "above", "below", "none", "todo", "tbd"})
_BEFORE_COMMAND = re.compile(
    r"""(?:\s|\((?!\()|[{!]\s|(?!PATH=)\w+=(?:"[^"]*"|'[^']*'|[^\s"'`()\\;&|])*+\s)*+"""
)


class Finding(NamedTuple):
    """A problem makes the brief unfit; anything else is a warning."""

    code: str
    message: str
    fix: str
    problem: bool


class Checkout(Protocol):
    """What lint needs to know about the project. Paths are relative to its root."""

    toolchains: Toolchains

    def exists(self, path: str, /) -> bool: ...

    def is_dir(self, path: str, /) -> bool: ...

    def paths(self) -> Iterable[str]:
        """Every known file. Called once for each pattern, so worth caching."""

    def is_command(self, word: str, /) -> bool:
        """Whether a gate's shell would find a program of this name."""


def lint(data: bytes, config: Config, checkout: Checkout) -> list[Finding]:
    """Everything to say about a brief, problems first."""
    text = text_of(data)
    if not is_text(data):
        return [_problem("not-text", "the file is not UTF-8 text", "save it as UTF-8")]
    try:
        header = brief.parse_header(data)
    except FlywheelError as error:
        return [_problem("too-long", error.problem, error.fix)]
    layout = brief.scan(text)
    if any("\r" in line.strip() for line in text.split("\n")[: max(layout.body - 1, 1)]):
        return [_problem("not-text", "a line ends in a lone CR", "save it with LF or CRLF")]
    findings = [
        *_keys(layout),
        *_unread_lines(text, layout),
        *_owns(layout, header, checkout),
        *_needs(layout, header),
        *_gates(header, config, checkout),
        *_test_runners(header, config, checkout.toolchains),
        *_importers(header, config, checkout.toolchains),
        *_kind(header, config),
        *_body(text, config),
    ]
    return sorted(dict.fromkeys(findings), key=lambda finding: not finding.problem)


def gate_word_problem(command: str, config: Config, is_command: Callable[[str], bool]) -> str:
    """Why `command` cannot be a gate, or "". Only its first word is judged, and only if plain."""
    command = command.strip()
    rest = _BEFORE_COMMAND.sub("", command, count=1)
    word = re.split(r"[\s;&|<>()]", rest, maxsplit=1)[0]
    if word in config.lint.gate_commands:
        return ""
    phrase = re.fullmatch(r"\(([\w\s,']*)\)", command.lower())
    if re.fullmatch("<.*>", command) or (phrase and _FILLER.intersection(phrase[1].split())):
        return f"{command} is a placeholder, not a command"
    if re.fullmatch("`[^`]*`", command):
        return "the backticks would run the command's output, not the command"
    if not rest or rest[0] in "#|&;":
        return "it does not start with a command"
    if not re.fullmatch(r"[\w.+:-]+", word) or re.match(r"[<>]|\s*\(\)", rest[len(word) :]):
        return ""  # a path, which the unit may yet create, or something only a shell can judge
    return "" if word in _SHELL_WORDS or is_command(word) else f'"{word}" is not a command'


def _problem(code: str, message: str, fix: str) -> Finding:
    return Finding(code, message, fix, problem=True)


def _warning(code: str, message: str, fix: str) -> Finding:
    return Finding(code, message, fix, problem=False)


def _keys(layout: brief.Layout) -> Iterator[Finding]:
    for index, (number, key, markers, value) in enumerate(layout.fields):
        at = f"line {number}: "
        if key not in brief.HEADER_KEYS:
            if meant := brief.meant_key(key):
                yield _problem("misspelt-key", f'{at}"{key}:" is not a key', f'write "{meant}:"')
            elif key not in brief.METADATA_KEYS:
                keys = ", ".join(brief.HEADER_KEYS)
                yield _warning("unknown-key", f'{at}"{key}:" has no effect', f"the keys are {keys}")
            continue
        has_items = any(f.key == key and f.value for f in layout.fields[index + 1 : index + 2])
        if not (value or has_items or key in ("needs", "needs-state", "review", "line")):
            yield _problem("empty-value", f'{at}"{key}:" is empty', "give it a value, or remove it")
        for marker in markers:
            if marker != "quiet" or key not in ("gate", "live-gate"):
                message = f"{at}the marker [{marker}] has no effect"
                yield _warning("unknown-marker", message, "the only marker is [quiet], on a gate")


def _unread_lines(text: str, layout: brief.Layout) -> Iterator[Finding]:
    for number in layout.dangling:
        yield _problem(
            "dangling-line",
            f"line {number} is indented under a key that it cannot continue, and is not read",
            r'unindent it if it is a key; to continue a command, end the line above with " \"',
        )
    task = brief.task_heading(text)
    lines = dict(prose(text))
    for number, key, _, _ in brief.strays(text, layout):
        # Above the title it can only be a key that lost its way; below, it may be quoted text.
        above_title = number < task
        sentence = lines[number].lstrip("-*+ ")[0].isupper()
        if above_title or not sentence or key.startswith(("gate", "live", "own", "needs")):
            yield Finding(
                "outside-header",
                f'line {number}: "{key}:" comes after the header has ended, and is not read',
                "move it up among the other keys, or put it in a code block if it is only text",
                problem=above_title,
            )


def _listed(layout: brief.Layout, key: str) -> list[tuple[str, str]]:
    return [entry for f in layout.fields if f.key == key for entry in brief.entries(f.value)]


def _owns(layout: brief.Layout, header: Header, checkout: Checkout) -> Iterator[Finding]:
    positive = tuple(entry for entry in header.owns if not entry.startswith("!"))
    if not (positive or header.owns_none):
        yield _problem(
            "no-owns",
            "the brief does not say which paths it may change",
            'start it with a line such as "owns: src/parser/, README.md"; "owns: **" is everything',
        )
    for written, note in _listed(layout, "owns"):
        entry = owns.normalize(written)
        path = entry.removeprefix("!")
        if brief.is_none(written):
            if header.owns:
                yield _problem("owns-none-mixed", "owns has both none and paths", "drop one")
        elif _escapes(path):
            yield _outside("owns", entry)
        elif fault := _pattern_fault(path, checkout):
            yield _problem("owns-pattern", f"owns {entry} is not a valid pattern", fault)
        elif path != entry:
            if positive and not owns.overlap(positive, (path,)) and positive != (path,):
                message = f"owns {entry} excludes nothing that the brief owns"
                yield _warning("owns-idle-negation", message, "check its spelling, or drop it")
        else:
            yield from _owned_path(path, checkout, new=bool(re.search(r"\bnew\b", note)))


def _pattern_fault(path: str, checkout: Checkout) -> str:
    if path.count("{") != path.count("}") and not checkout.exists(path):
        return "braces are not expanded; list each path"
    if re.search(r"(?<!\\)\\[\w.]", path) and not checkout.exists(path):
        return "write / between folders, on Windows too"
    if ";" in path.replace("[;]", "") and not checkout.exists(path):
        return "put commas between paths, or write [;] for a literal one"
    if not globs.is_valid(path) and not checkout.exists(path):
        return r"close each [, or write \[ for a literal one"
    return ""


def _owned_path(path: str, checkout: Checkout, *, new: bool) -> Iterator[Finding]:
    name = path.removesuffix("/")
    if checkout.exists(name):
        if name != path and not checkout.is_dir(name):
            yield _problem("owns-not-folder", f"owns {path} is a file", f"write {name}")
        return
    pattern = globs.is_pattern(path)
    if new or (path,) == owns.EVERYTHING:
        return
    if pattern and any(
        owns.covers((path,), file) and not owns.is_bookkeeping(file) for file in checkout.paths()
    ):
        return
    fix = f'write "{path} (new)" if the unit creates it'
    if " " in path:
        fix += "; several paths need commas between them"
    absence = "matches nothing" if pattern else "does not exist"
    yield _problem("owns-missing", f"owns {path} {absence}", fix)


def _escapes(path: str) -> bool:
    return bool(re.match(r"~?/|[A-Za-z]:[/\\]", path)) or ".." in path.split("/")


def _outside(key: str, path: str) -> Finding:
    return _problem(
        f"{key}-outside",
        f"{key} {path} is not a plain path inside the repository",
        'write it from the root, with no leading "/" and no ".."',
    )


def _needs(layout: brief.Layout, header: Header) -> Iterator[Finding]:
    if not header.needs_declared:
        yield _warning("no-needs", "the brief has no needs line", 'add "needs: none" if it is so')
    for name, _ in _listed(layout, "needs-env"):
        if not (brief.is_variable(name) or brief.is_none(name)):
            # Whatever follows an equals sign may be a secret.
            message = f'needs-env "{re.sub("=.*", "=...", name)}" is not the name of a variable'
            yield _problem("bad-variable", message, "list names only, as in API_KEY, DB_URL")
    for path, note in _listed(layout, "needs-state"):
        if _escapes(path):
            yield _outside("needs-state", path)
        if note and note not in brief.STATE_MODES:
            message = f"needs-state {path} has the unknown mode ({note})"
            yield _problem("needs-state-mode", message, "write (link), (copy) or (install)")


def _gates(header: Header, config: Config, checkout: Checkout) -> Iterator[Finding]:
    if not (header.gates or config.review.group_gates):
        yield _problem(
            "no-gate",
            "nothing would check this unit's work",
            'add a line such as "gate: make test", or give the project a gate: '
            "flywheel config set review.group_gates 'make test'",
        )
    for command in header.live_gates:
        if command in header.gates:
            message = f"the live gate `{command}` is also a gate"
            yield _problem("live-gate-repeats", message, "make it check the real thing, or drop it")
    has_setup = bool(config.worktree.setup or header.needs_state)
    for command in header.gates + header.live_gates:
        at = f"gate `{command}`: "
        if fault := gate_word_problem(command, config, checkout.is_command):
            if has_setup and not gate_word_problem(command, config, lambda word: True):
                fix = "nothing, if the tree's setup installs it"
                yield _warning("gate-awaits-setup", f"{at}{fault} here", fix)
            else:
                fix = "write a shell command, or list its first word in lint.gate_commands"
                yield _problem("gate-command", at + fault, fix)
        quoted = re.findall(r"""\\.|'[^']*'|"((?:\\.|[^"\\])*)\"""", command)
        if any(re.search(r"(?<!\\)`", part) for part in quoted):
            message = f"{at}the shell runs backticks even inside double quotes"
            yield _warning("gate-backtick", message, "use single quotes")
        if re.search(r"\bgit\s+diff\b[^;&|]*\bHEAD\b", command) and "FLYWHEEL_BASE" not in command:
            message = f"{at}once the attempt is committed, a diff against HEAD is empty"
            yield _warning("gate-diffs-head", message, 'diff against "$FLYWHEEL_BASE"')
    # Project gates run on every landing, and are whatever the project takes for its full suite.
    usual = "" if config.review.group_gates or not header.owns else checkout.toolchains.full_suite
    if pattern := config.lint.full_suite or usual:
        yield from _full_suite(pattern, header.gates + config.review.group_gates)


def _full_suite(pattern: str, gates: tuple[str, ...]) -> Iterator[Finding]:
    try:
        suite = re.compile(pattern)
    except re.error as error:
        message = f"lint.full_suite is not a regular expression: {error}"
        yield _problem("bad-full-suite", message, "flywheel config set lint.full_suite PATTERN")
        return
    if not any(map(suite.search, gates)):
        message = f"no gate runs the full suite ({pattern})"
        yield _warning("no-full-suite", message, "add a gate that does")


def _test_runners(header: Header, config: Config, toolchains: Toolchains) -> Iterator[Finding]:
    for command in header.gates + header.live_gates:
        for runner in sorted(runners_in(command)):
            known = sorted(config.lint.test_runners or toolchains.test_runners)
            if known and not {runner, runner.split()[0]}.intersection(known):
                message = f"gate `{command}` runs {runner}, but the project uses {some(known)}"
                yield _warning("other-test-runner", message, "use that, or set lint.test_runners")


def _importers(header: Header, config: Config, toolchains: Toolchains) -> Iterator[Finding]:
    if config.lint.importers and (tests := toolchains.unowned_importer_tests(header.owns)):
        yield _warning(
            "importer-tests",
            f"the brief does not own the tests of packages that import its code: {some(tests)}",
            "add them to owns if the unit may change what they expect",
        )


def _kind(header: Header, config: Config) -> Iterator[Finding]:
    if header.kind and header.kind not in map(str.lower, config.lint.kinds):
        fix = f"choose from {', '.join(config.lint.kinds)}, or add it to lint.kinds"
        yield _problem("unknown-kind", f'the kind "{header.kind}" is unknown', fix)


def _body(text: str, config: Config) -> Iterator[Finding]:
    if not brief.task_heading(text):
        fix = 'add "# TASK: what to do" below the header'
        yield _problem("no-task-heading", "the brief has no # TASK heading", fix)
    if "## checks" not in text.lower():
        fix = 'add "## Checks", saying how the agent can tell that it is done'
        yield _problem("no-checks", "the brief has no ## Checks section", fix)
    if _WRITE_RULE not in text:
        message = "the brief does not ask for small writes"
        yield _warning("no-write-rule", message, f'add "{_WRITE_RULE}."')
    worker = config.worker()
    if (
        re.search(r"web ?(search|fetch)|search the web", text, re.IGNORECASE)
        and worker.adapter == "claude"
        and worker.permission_mode != "bypassPermissions"
        and not any(tool.startswith(("WebSearch", "WebFetch")) for tool in worker.permitted_tools)
    ):
        tools = ";;".join((*worker.permitted_tools, "WebSearch", "WebFetch"))
        yield _warning(
            "no-web-tools",
            f"the brief asks for web research, which the worker {worker.name} may not do",
            f"flywheel config set workers.{worker.name}.allowed_tools '{tools}'",
        )
