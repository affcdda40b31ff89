import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from flywheel.errors import FlywheelError
from flywheel.ledger import Header
from flywheel.protocol.brief import has_increment, parse_header, prompt_hash, render_header, title

FULL = """\
owns: ./a.go (new, small), dir/,
  !dir/b.go, app/(shop)
needs: t1, t2, t1
needs-state: .env (copy), node_modules(link), web (install), db
needs-env: KEY, none
gate: make a, b
gate[quiet]: make bench
live-gate[quiet, other]: ./probe http://localhost:1
preflight: true
exclusive: port 80, 81
review: look twice
line: old
line: web
kind: Fix

# TASK: everything
"""


def parse(text: str) -> Header:
    return replace(parse_header(text.encode()), sha256="")


def test_every_key() -> None:
    """Each key is read by its own rule, and written back to the same effect."""
    header = Header(
        owns=("a.go", "dir/", "!dir/b.go", "app/(shop)"),
        needs=("t1", "t2"),
        needs_declared=True,
        needs_state=(".env", "node_modules", "web", "db"),
        needs_state_link=("node_modules",),
        needs_state_copy=(".env",),
        needs_state_install=("web",),
        needs_env=("KEY",),
        gates=("make a, b", "make bench"),
        quiet_gates=(2,),
        live_gates=("./probe http://localhost:1",),
        quiet_live_gates=(1,),
        preflight=("true",),
        exclusive=("port 80, 81",),
        review=("look twice",),
        line="web",
        kind="fix",
    )
    assert parse(FULL) == parse(render_header(header)) == header


def test_none() -> None:
    """`none` declares an empty list."""
    assert parse("owns: None\nneeds: -") == Header(owns_none=True, needs_declared=True)


@pytest.mark.parametrize(
    "text",
    [
        "owns: a, b\ngate: x y",
        "\ufeffOwns: a, b\r\nGATE : x y\r\n\r\n# TASK: t\r\n",
        "\n# TASK: t\n\nowns: a, b\ngate: x y\nDo it.",
        "# Title\nowns: a\n\n\nowns: b\n\ngate: x y\n\nDo it.",
        "# remark\n# TASK: t\nowns: a, b\ngate: x y",
        "owns: a, b\n# why this gate\n# at length\ngate: x y",
        "owns: a, b\n# gate: old\n\ngate: x y",
        "<!-- remark -->\nowns: a, b\nauthor: me\ngate: x y",
        "owns: a, b\n  gate: x y",
        "owns: `a`, `b` (new)\ngate: x \\\n  y",
        "owns:\n- a\n- b\ngate:\n  - x y",
        "owns:\n\ta,\n\tb\ngate: x y",
        '---\ntags:\n- t\nowns: ["a", "b"]\ngate: "x y"\n---\ngate: no',
        "---\ntitle: t\n---\nowns: a, b\ngate: x y",
        "# TASK: t\n---\nowns: a, b\n\ngate: x y\n---\n",
        pytest.param("owns: a, b\n" + "id: 1\n" * 100 + "gate: x y", id="long"),
    ],
)
def test_tolerated(text: str) -> None:
    """The ways in which people write a header all mean the same."""
    assert parse(text) == Header(owns=("a", "b"), gates=("x y",))


@pytest.mark.parametrize(
    "body",
    [
        "\n# TASK: t\ngate: evil",
        "# TASK: t\ngate: evil",
        "## Checks\ngate: evil",
        "\n# Notes\ngate: evil",
        "Some prose.\ngate: evil",
        "For example:\ngate: evil",
        "\nNote: as follows\ngate: evil",
        "\n```\ngate: evil\n```",
        "  ~~~\n  gate: evil\n  ~~~",
        "\n    gate: evil",
        "\nGate: the door must close.",
        "\ngate: is a word that we\nuse a lot",
        "- gate: evil",
        "  - a remark on the gate",
        "# Notes\n\ngate: evil",
        "> gate: evil",
        "<!--\ngate: evil\n-->",
        "---\ngate: evil",
        "example: |\n  gate: evil",
        "id: 1\u2028gate: evil\x0cgate: evil\rgate: evil",
    ],
)
@pytest.mark.parametrize("top", ["", "# TASK: t\n\n", "---\n"])
def test_the_body_adds_no_gate(top: str, body: str) -> None:
    """Prose, code and quotations cannot add a command to run."""
    assert parse(f"{top}owns: a\ngate: x\n{body}") == Header(owns=("a",), gates=("x",))


@pytest.mark.parametrize("body", ["Prose.\n", "## Checks\n", "```\n", "    ", "# Notes\n"])
def test_no_header(body: str) -> None:
    """A brief with only a title and a body has no keys."""
    assert parse(f"# TASK: t\n\n{body}gate: evil") == Header()


PIECES = ["gate", "owns", "x", ":", ": ", "\n", "\n", " ", "  ", "#", "- ", "---", "```", "\\", ","]
NOISE = st.lists(st.sampled_from(PIECES)).map("".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(NOISE, st.binary(max_size=8))
def test_any_body(noise: str, junk: bytes) -> None:
    """Any bytes parse, and none below a `# TASK` heading changes the header above it."""
    parse_header(noise.encode() + junk)
    title(noise)
    assert parse(FULL + noise) == parse(FULL)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(NOISE, NOISE)
def test_render_is_faithful(path: str, gate: str) -> None:
    """A header is written so that it reads back the same, or not at all."""
    header = Header(owns=("a", path), gates=(gate, "last"))
    try:
        text = render_header(header)
    except FlywheelError:
        return
    assert parse(text + "\n# TASK: t\n") == header


def test_render_refuses_line_breaks() -> None:
    """A value cannot smuggle in a second line."""
    with pytest.raises(FlywheelError, match="line break"):
        render_header(Header(kind="fix\ngate: evil"))


def test_hashes() -> None:
    """The header's hash is of the raw bytes; the prompt's ignores CRLF."""
    assert parse_header(b"a\r\n").sha256 == hashlib.sha256(b"a\r\n").hexdigest()
    assert prompt_hash(b"a\r\nb\r") == hashlib.sha256(b"a\nb\r").hexdigest()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("owns: a\n\n# Intro\n# TASK: Fix  it\r\n", "Fix it"),
        ("# Task runner is slow\nowns: a\n", "Task runner is slow"),
        ("owns: a\n# remark\ngate: x\n\nDo this.\n\n## Checks\n", "Do this."),
        ("owns: a\n\n# TASK\n\nDo\x1bthis", "Do this"),
        ("owns: a\n\n```\n# TASK: no\n```\n## Yes", "Yes"),
        ("---\ntitle: 'Front'\nowns: a\n---\nBody", "Front"),
        ("owns: a\n", ""),
    ],
)
def test_title(text: str, expected: str) -> None:
    """The title is the best one line that the brief offers."""
    assert title(text) == expected


def test_increments() -> None:
    """Increments are headings, or the numbered items of their own section."""
    text = "## Increment 1: a\n## Increment 20\n## Increments\n- 3) c\n### More\n4. d\n## End\n5. e"
    assert [n for n in range(1, 6) if has_increment(text, n)] == [1, 3, 4]
