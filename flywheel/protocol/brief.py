"""A brief: a header of `key: value` lines, then the task in prose.

Gates are run as shell commands, and a body may quote anybody. So the header is one unbroken
stretch at the top, and nothing after its first prose, section heading or code fence is read as a
key. A line further down that looks like a key is kept as a stray, for `lint` to point at.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import asdict, replace

from flywheel.errors import FlywheelError
from flywheel.files import text_of
from flywheel.ledger import Header
from flywheel.protocol.markdown import code_fence, heading, indent_of, lines_of, prose
from flywheel.protocol.owns import normalize

_MAX_HEADER = 100_000  # characters in its values; Linux starts no command of over 128 KiB

_LIST_KEYS = ("owns", "needs", "needs-state", "needs-env")
HEADER_KEYS = (*_LIST_KEYS, "gate", "live-gate", "preflight", "exclusive", "review", "line", "kind")
UNSUPPORTED_KEYS = ("skills", "resources", "agent", "stage", "fail-match", "observe")
STATE_MODES = ("link", "copy", "install")

# Front matter that is somebody else's business, though it may be a letter away from our keys.
METADATA_KEYS = (
    "title", "description", "author", "owner", "reviewer", "assignee", "date", "id", "issue",
    "link", "url", "source", "state", "status", "priority", "tags", "labels", "note",
)  # fmt: skip
_LONGEST_MISSPELLING = 20
_SYNONYMS = {"depends": "needs", "depends-on": "needs", "requires": "needs", "after": "needs"}

_KEY = re.compile(r"([A-Za-z][\w-]*+(?: [\w-]++)?)\s*+(?:\[([^]]*)\]\s*+)?:(.*)")
_BULLET = re.compile(r"[-*+]\s+")
_TASK = re.compile(r"(?:TASK\b(?!-\w)|(?i:task)(?=\s*:|$))[\s:—–-]*(.*)")


class Field(NamedTuple):
    """A `key[markers]: value` line, with its key in lower case."""

    number: int
    key: str
    markers: tuple[str, ...]
    value: str


class Layout(NamedTuple):
    """Where a brief's parts are. Line numbers start at 1."""

    fields: list[Field]  # the header, unknown keys included
    dangling: list[int]  # indented lines of the header that continue nothing
    body: int  # the first line after the header


def parse_header(data: bytes) -> Header:
    """The header of a brief, if only an empty one. Raises FlywheelError for one too long."""
    fields = scan(text_of(data)).fields
    if sum(len(field.value) for field in fields) > _MAX_HEADER:
        raise FlywheelError(
            f"the brief's header has over {_MAX_HEADER} characters",
            fix="own folders rather than their files, and put long gates in a script",
        )

    def written(key: str) -> list[Field]:
        return [field for field in fields if field.key == key and field.value]

    def values(key: str) -> tuple[str, ...]:
        return tuple(field.value for field in written(key))

    def listed(key: str) -> list[tuple[str, str]]:
        return [entry for value in values(key) for entry in entries(value) if not is_none(entry[0])]

    def names(key: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, _ in listed(key)))

    def state(mode: str = "") -> tuple[str, ...]:
        return tuple(normalize(path) for path, note in listed("needs-state") if mode in ("", note))

    def quiet(key: str) -> tuple[int, ...]:
        return tuple(n for n, field in enumerate(written(key), 1) if "quiet" in field.markers)

    owns = tuple(normalize(path) for path, _ in listed("owns"))
    last = {field.key: field.value for field in fields}
    return Header(
        owns=owns,
        owns_none=not owns and any(entries(value) for value in values("owns")),
        needs=names("needs"),
        needs_declared="needs" in last,
        needs_state=state(),
        needs_state_link=state("link"),
        needs_state_copy=state("copy"),
        needs_state_install=state("install"),
        gates=values("gate"),
        live_gates=values("live-gate"),
        quiet_gates=quiet("gate"),
        quiet_live_gates=quiet("live-gate"),
        exclusive=values("exclusive"),
        needs_env=tuple(name for name in names("needs-env") if is_variable(name)),
        preflight=values("preflight"),
        review=values("review"),
        line=last.get("line", ""),
        kind=last.get("kind", "").lower(),
        sha256=hashlib.sha256(data).hexdigest(),
    )


def render_header(header: Header) -> str:
    """The lines that parse to `header`, its hash aside. Follow them with a heading.

    Raises FlywheelError for a value that would read back as something else.
    """
    for value in asdict(header).values():
        for text in value if isinstance(value, tuple) else (value,):
            if isinstance(text, str) and ("\n" in text or "\r" in text):
                raise FlywheelError(
                    f"a header value holds a line break: {text!r}", fix="put it on one line"
                )
    text = "".join(f"{key}: {value}\n" for key, value in _header_lines(header) if value)
    read = asdict(parse_header(text.encode(errors="replace")))
    meant = replace(
        header,
        owns=tuple(map(normalize, header.owns)),
        needs_declared=header.needs_declared or bool(header.needs),
        sha256=read["sha256"],
    )
    for name, value in asdict(meant).items():
        if value != read[name]:
            raise FlywheelError(
                f"{name} {value!r} cannot be written in a header; it would read as {read[name]!r}",
                fix="leave out commas inside entries, and spaces around values",
            )
    return text


def _header_lines(header: Header) -> Iterator[tuple[str, str]]:
    yield "owns", ", ".join(header.owns) or ("none" if header.owns_none else "")
    yield "needs", ", ".join(header.needs) or ("none" if header.needs_declared else "")
    lists = (header.needs_state_link, header.needs_state_copy, header.needs_state_install)
    modes = {p: f" ({mode})" for mode, paths in zip(STATE_MODES, lists, strict=True) for p in paths}
    yield "needs-state", ", ".join(path + modes.get(path, "") for path in header.needs_state)
    yield "needs-env", ", ".join(header.needs_env)
    yield from (("preflight", command) for command in header.preflight)
    for key, gates, quiet in (
        ("gate", header.gates, header.quiet_gates),
        ("live-gate", header.live_gates, header.quiet_live_gates),
    ):
        for number, command in enumerate(gates, 1):
            yield f"{key}[quiet]" if number in quiet else key, command
    yield from (("exclusive", name) for name in header.exclusive)
    yield from (("review", note) for note in header.review)
    yield "line", header.line
    yield "kind", header.kind


def prompt_hash(data: bytes) -> str:
    """The hash of a prompt, which a checkout's line endings do not change."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def title(text: str) -> str:
    """One printable line that says what the brief asks for, or ""."""
    layout = scan(text)
    lines = list(prose(text))
    headings = [(number, *heading(line)) for number, line in lines]
    remarks = (
        range(layout.fields[0].number, layout.fields[-1].number) if layout.fields else range(0)
    )
    candidates = [
        *(task[1] for _, level, name in headings if level == 1 and (task := _TASK.match(name))),
        *(field.value.strip("\"'") for field in layout.fields if field.key == "title"),
        *(name for n, level, name in headings if level == 1 and n not in remarks),
        *(heading(line)[1] or line for number, line in lines if number >= layout.body),
    ]
    for candidate in candidates:
        line = " ".join("".join(c if c.isprintable() else " " for c in candidate).split())
        if line.lower().strip("#:-= ") not in ("", "task", "goal", "why", "checks"):
            return line
    return ""


def has_increment(text: str, n: int) -> bool:
    """Whether there is an `Increment N` heading, or an item N in an `Increments` section."""
    section = 0  # the level of the Increments heading that we are under
    for _, line in prose(text):
        level, name = heading(line.lower())
        if re.match(rf"increment {n}(?:[ :]|$)", name):
            return True
        if 0 < level <= section:
            section = 0
        if "increments" in name:
            section = section or level
        elif section and re.match(rf"[-*\s]*{n}[.)]", line):
            return True
    return False


def scan(text: str) -> Layout:
    """Find the header's lines, and where it ends."""
    lines = lines_of(text)
    fields: list[Field] = []
    dangling: list[int] = []
    body = 1
    begun = False  # one of our keys has been seen
    titled = fenced = False
    margin: int | None = None  # the indentation of the line before, if it belongs to a key
    bullets = False  # whether that key had no value, and so may have a list
    for number, line in enumerate(lines, 1):
        if number < body:
            continue
        bare, indent = line.strip(), indent_of(line)
        nested = margin is not None and indent > margin
        field = _field(number, bare)
        if not bare:
            margin = None
            continue
        if bare == "---" or (fenced and bare == "..."):
            if begun:
                return Layout(fields, dangling, number + 1)
            fenced, margin = not fenced, None
        elif bare.startswith("#"):
            if not (begun or titled) and heading(line)[0]:
                titled = True
            elif not _is_comment(lines, number, begun):
                break
        elif bare.startswith("<!--") and bare.endswith("-->"):
            pass
        elif nested and not _is_ours(fields[-1]):
            # The rest of a value that is none of our business, unless it hides a key.
            if field and _is_ours(field):
                dangling.append(number)
        elif code_fence(line):
            break
        elif margin is not None and (item := _item(fields[-1], bare, nested, bullets)):
            fields.append(fields[-1]._replace(number=number, value=item))
        elif field and _continues_header(field, lines, margin is None, begun, fenced):
            value, body = _unwrap(field.value, lines, number)
            fields.append(field._replace(value=_unquote(value) if fenced else value))
            begun = begun or _is_ours(field)
            margin, bullets = indent, not value
            continue
        elif nested:
            dangling.append(number)
        elif not (bullets and _BULLET.match(bare) and fenced):
            break
        body = number + 1
    return Layout(fields, dangling, body)


def _continues_header(
    field: Field, lines: list[str], after_gap: bool, begun: bool, fenced: bool
) -> bool:
    """Whether a line with a colon is a key, rather than a sentence or an example."""
    line = lines[field.number - 1]
    if after_gap and indent_of(line) >= 4:
        return False  # an indented code block
    if not _is_ours(field):
        # "For example:" introduces prose, and so does "Note: ..." once the header has paused.
        return (fenced or bool(field.value)) and " " not in field.key and not (after_gap and begun)
    if after_gap and begun:
        is_sentence = line.lstrip()[0].isupper() and re.search(r"\w[.?!]$", field.value)
        following = "".join(lines[field.number : field.number + 1])
        wraps = following[:1].isalpha() and not _field(0, following) and line[-1] != "\\"
        return not (is_sentence or wraps)
    return True


def _is_comment(lines: list[str], number: int, begun: bool) -> bool:
    """Whether a `#` line is a remark among the keys, rather than the body's first heading."""
    level, name = heading(lines[number - 1])
    after_gap = number > 1 and not lines[number - 2]
    if level > 1 or after_gap:
        return False
    before_gap = not "".join(lines[number : number + 1])
    return not (begun and (_TASK.match(name) or (before_gap and not _field(0, name))))


def _item(field: Field, line: str, nested: bool, bullets: bool) -> str:
    """The value that `line` adds, if it goes on with the list that `field` began."""
    wrapped = nested and field.key in _LIST_KEYS
    if bullet := _BULLET.match(line):
        listed = wrapped or (bullets and field.key in HEADER_KEYS)
        return _unquote(line[bullet.end() :]) if listed else ""
    return line if wrapped and not _field(0, line) else ""


def _unwrap(value: str, lines: list[str], number: int) -> tuple[str, int]:
    """Join a value that backslashes continue. Also gives the number of the line after it."""
    parts = [value]
    while parts[-1].endswith(" \\") and number < len(lines) and lines[number].strip():
        parts[-1:] = [parts[-1][:-1].rstrip(), lines[number].strip()]
        number += 1
    return " ".join(parts), number + 1


def _unquote(value: str) -> str:
    quoted = re.fullmatch(r""""([^"]*)"|'([^']*)'|`([^`]*)`""", value)
    return "".join(quoted.groups("")).strip() if quoted else value


def _field(number: int, line: str) -> Field | None:
    if not (match := _KEY.fullmatch(line)):
        return None
    markers = tuple(re.findall(r"[^,\s]+", (match[2] or "").lower()))
    return Field(number, match[1].lower(), markers, match[3].strip())


def _is_ours(field: Field) -> bool:
    return field.key in HEADER_KEYS + UNSUPPORTED_KEYS or bool(meant_key(field.key))


def meant_key(key: str) -> str:
    """The header key that `key` is, or misspells; otherwise ""."""
    if key in HEADER_KEYS:
        return key
    if key in METADATA_KEYS + UNSUPPORTED_KEYS or len(key) > _LONGEST_MISSPELLING:
        return ""
    from difflib import get_close_matches  # only an odd key pays for this import

    key = re.sub("[ _]", "-", key)
    return _SYNONYMS.get(key) or "".join(get_close_matches(key, HEADER_KEYS, n=1, cutoff=0.75))


def strays(text: str, layout: Layout) -> Iterator[Field]:
    """Lines below the header, and outside code, that look like keys but are not read."""
    for number, line in prose(text):
        if number >= layout.body and indent_of(line) < 4:
            field = _field(number, line.lstrip("-*+ ").replace("**", "", 1))
            if field and meant_key(field.key):
                yield field


def entries(value: str) -> list[tuple[str, str]]:
    """Split a comma list into entries and their notes: `a.go (new)` gives ("a.go", "new")."""
    if re.fullmatch(r"\[[^][]*\]", value):  # a YAML list
        value = value[1:-1]
    found = []
    for part in re.findall(r"(?:\([^()]*\)|[^,])++", value):
        entry, note = _unquote(part.strip()), ""
        if entry.endswith(")") and (cut := re.search(r" \(|\((?=(link|copy|install)\)$)", entry)):
            entry, note = _unquote(entry[: cut.start()].strip()), entry[cut.end() : -1]
        if entry:
            found.append((entry, note.strip().lower()))
    return found


def is_none(entry: str) -> bool:
    return entry.lower() in ("none", "-")


def is_variable(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def task_heading(text: str) -> int:
    """The number of the `# TASK` line, or 0."""
    headings = ((number, *heading(line)) for number, line in prose(text))
    return next((n for n, level, name in headings if level == 1 and _TASK.match(name)), 0)
