"""The manual and the code name the same commands, flags, kinds, rules and settings."""

import re
from functools import cache
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from markdown_it import MarkdownIt

from flywheel.cli._parsing import command_names, parser_for
from flywheel.config import Config
from flywheel.errors import Exit
from flywheel.factory.log import _WRITTEN_BY
from flywheel.ledger import KINDS, Event
from flywheel.ledger._units import _STATUS
from flywheel.protocol.rules import RULES
from flywheel.protocol.steps import exit_code

ROOT = Path(__file__).parents[1]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"|\s#.*")


@cache
def source(leaving_out=""):
    """The package's code, with strings that go on over several lines joined."""
    files = (path for path in (ROOT / "flywheel").rglob("*.py") if path.parent.name != leaving_out)
    return re.sub(r'"\n +f?"', "", "\n".join(path.read_text() for path in files))


@cache
def flags_of(command):
    return set(parser_for(command)._option_string_actions)


@cache
def code_in(page):
    """Its code spans, and the lines of its shell examples."""
    found = []
    for block in MarkdownIt().enable("table").parse(PAGES[page]):
        if block.info in ("sh", "console"):
            found += block.content.replace("\\\n", " ").splitlines()
        found += (span.content for span in block.children or () if span.type == "code_inline")
    return found


def unknown_flags(command, words):
    return [f"{command} {flag}" for flag in FLAG.findall(words) if flag not in flags_of(command)]


def table(*columns):
    """The rows of the protocol's tables that start with these headings."""
    rows, is_wanted = [], False
    for line in PAGES["docs/protocol.md"].splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if is_wanted and cells and cells[0] != "---":
            rows.append(cells)
        is_wanted = bool(cells) and (is_wanted or tuple(cells[: len(columns)]) == columns)
    assert rows
    return rows


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def settings(section=Config, prefix=""):
    """Every dotted key of the config. Lists of entries are passed through."""
    for name, kind in get_type_hints(section).items():
        yield prefix + name
        for inner in (kind, *get_args(kind)):
            if hasattr(inner, "__struct_fields__"):
                yield from settings(inner, f"{prefix}{name}.")


SETTINGS = set(settings())


@pytest.mark.parametrize("page", PAGES)
def test_a_page_uses_only_commands_and_flags_that_exist(page):
    wrong = []
    for code in code_in(page):
        for call in re.split(r"&&|\||;", QUOTED.sub("", code)):
            match call.strip().removeprefix("$ ").split():
                case ["flywheel", command, *words] if re.fullmatch("[a-z][a-z-]*", command):
                    if command in command_names():
                        wrong += unknown_flags(command, " ".join(words))
                    elif command != "help":
                        wrong.append(command)
                case [command, *words] if command in command_names():
                    wrong += unknown_flags(command, " ".join(words))
    assert not wrong


def test_a_message_suggests_only_flags_that_exist():
    words = r'(?:(?!flywheel )[^`"\n;,()&|])*'
    calls = re.findall(rf"flywheel ({'|'.join(command_names())}) ({words})", source())
    assert len(calls) > 100
    assert not [f for command, words in calls for f in unknown_flags(command, words)]


def test_every_command_is_in_the_manual():
    pages = set(PAGES) - {"docs/protocol.md", "docs/from-go.md"}
    calls = (re.sub(r"^(\$ )?flywheel ", "", code) for page in pages for code in code_in(page))
    missing = sorted(set(command_names()) - {call.partition(" ")[0] for call in calls})
    assert not missing, " ".join(missing)


@pytest.mark.parametrize("page", PAGES)
def test_a_link_leads_to_a_page_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_kinds_are_those_of_the_ledger():
    rows = {names(row[0])[0]: row for row in table("Kind", "Written by", "Needs", "Also")}
    assert {kind: names(row[2]) for kind, row in rows.items()} == KINDS
    assert {kind for kind, row in rows.items() if row[0].endswith("*")} == set(_WRITTEN_BY)
    assert {key for row in rows.values() for key in names(row[3])} <= set(Event.__struct_fields__)
    assert {name for row in rows.values() for name in names(row[1])} <= set(command_names())


def test_the_statuses_follow_the_kinds_that_set_them():
    stated = {(names(row[0])[0], kind) for row in table("Status") for kind in names(row[1])}
    assert stated == {(status, kind) for (kind, _), status in _STATUS.items()}


def test_the_rules_are_those_that_refuse():
    raised = {rule.name for rule in RULES} | {rule.refuses_as for rule in RULES if rule.refuses_as}
    raised.update(re.findall(r'(?:Refusal|Hold)\(\s*"([^"]+)"', source(leaving_out="aidlc")))
    stated = {rule for row in table("Rule") for rule in names(row[0])}
    assert not sorted(raised - stated)
    assert not [rule for rule in stated if f'"{rule}"' not in source()]


def test_the_exit_codes_are_those_of_the_commands():
    assert {int(row[0]): row[1] for row in table("Code")} == {e: e.name.lower() for e in Exit}
    for row in table("Reason"):
        (reason,) = names(row[0])
        assert f'"{reason}"' in source()
        if reason != "interrupted":
            assert exit_code(Event(kind="finished", reason=reason, rc=0)) == int(row[3][0])


def test_every_setting_is_described():
    words = {word for code in code_in("docs/config.md") for word in code.split(".")}
    assert not [key for key in SETTINGS if key.rpartition(".")[2] not in words]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_names_only_settings_that_exist(page):
    sections = "|".join(set(Config.__struct_fields__) - {"workers", "factory"})  # a package too
    dotted = rf"(?:(?:flywheel )?config [gs]et )?((?:{sections})(?:\[\])?(?:\.[a-z_]+)+)(?: .*)?"
    keys = {found[1] for code in code_in(page) if (found := re.fullmatch(dotted, code))}
    files = (".json", ".lock", ".md", ".py")
    keys = {key.replace("[]", "") for key in keys if not key.endswith(files)}
    assert not sorted(keys - SETTINGS)
