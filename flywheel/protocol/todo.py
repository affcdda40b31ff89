"""A Markdown to-do list, and the brief that each of its items stands for."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from textwrap import dedent
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from flywheel.protocol import brief
from flywheel.protocol.markdown import UNSEEN, indent_of, prose

_LONGEST_SLUG = 40
_BOX = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+\[(.?)\](?![(\[])\s*(.*)")
_LOOKS_OPEN = re.compile(r"[\s>]*+(?:[-*+•–]|\w{1,3}[.)])?\s*\[\s?\](?![(\[])\s*\S")
# What is pasted from a web page has no-break spaces where Markdown needs plain ones.
_MARGIN = re.compile(rf"(?<![^\r\n])[{UNSEEN}]*+([-*+#.)\d\t \xa0]*+)")
_KEY = re.compile(r"(?:[-*+]\s+)?\*{0,2}([A-Za-z][\w-]*+)(\[[^]]*\])?\*{0,2}:(?:\*\*(?=\s))?(.*)")


class Item(NamedTuple):
    line: int
    is_open: bool
    title: str
    section: str  # the headings and bullets that it stands under
    keys: tuple[str, ...]  # header lines, each with the lines that continue it
    body: str

    @property
    def id(self) -> str:
        """Made from the item alone, so that no edit elsewhere in the list can change it."""
        chosen = (key.partition(":")[2].strip() for key in self.keys if key.startswith("id:"))
        return next(chosen, "") or id_for(self.title)

    @property
    def needs(self) -> tuple[str, ...]:
        lines = (key for key in self.keys if key.startswith("needs:"))
        return brief.parse_header("\n".join(lines).encode()).needs

    @property
    def digest(self) -> str:
        """Changes with what the item asks for, and not with its place or its spacing."""
        words = " ".join((self.title, *self.keys, self.body)).split()
        return hashlib.sha256(" ".join(words).encode()).hexdigest()


class TodoList(NamedTuple):
    items: list[Item]
    unread: list[int]  # lines that look like open items, but are not


def parse(text: str) -> TodoList:
    """The items that have a box. A box under another box is part of that item's body."""
    text = _MARGIN.sub(lambda margin: margin[1].replace("\xa0", " "), text)
    lines = re.split(r"\r\n?|\n", text)
    tokens = MarkdownIt("commonmark").disable(["inline", "reference"]).parse(text)
    items: list[Item] = []
    accounted: set[int] = set()
    headings: dict[str, str] = {}
    groups: dict[int, str] = {}  # the plain bullets that we are inside, by depth
    end = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "list_item_close":
            groups.pop(token.level, None)
        if not token.map or (start := token.map[0]) < end:
            continue
        if _is_quoted(token):
            accounted.update(range(*token.map))
        elif token.type == "heading_open" and following:
            headings = {tag: name for tag, name in headings.items() if tag < token.tag}
            headings[token.tag] = following.content
        elif token.type == "list_item_open":
            if not (box := _BOX.match(lines[start])):
                groups[token.level] = lines[start].strip().partition(" ")[2]
                continue
            end = _end_of_item(lines, *token.map)
            is_open = not box[1].strip()
            accounted.update(range(start, end if is_open else start + 1))
            if title := " ".join(box[2].split()):
                section = " ".join(" / ".join((*headings.values(), *groups.values())).split())
                keys, body = _split(lines[start + 1 : end])
                items.append(Item(start + 1, is_open, title, section, keys, body))
    unread = [n + 1 for n, s in enumerate(lines) if n not in accounted and _LOOKS_OPEN.match(s)]
    return TodoList(items, unread)


def id_for(title: str) -> str:
    """The title's words; and a hash, if the words that fit do not tell it from other titles."""
    plain = re.sub(r"[`*'’]|(?<=\])\(http[^\s()]*\)|[\u0300-\u036f]", "", _folded(title))
    words = re.sub(r"""[-\s_.,:;/"“”()[\]–—]+|(?<![!?])[!?]++$""", " ", plain).split()
    slug = "-".join(re.findall("[a-z0-9]+", " ".join(words)))
    if slug and slug == "-".join(words) and len(slug) <= _LONGEST_SLUG:
        return slug
    if len(slug) > _LONGEST_SLUG:
        slug = slug[: _LONGEST_SLUG - 6].rsplit("-", 1)[0]
    return f"{slug or 'item'}-{hashlib.sha256(' '.join(words).encode()).hexdigest()[:6]}"


def brief_for(item: Item, *, source: str, needs: Sequence[str]) -> str:
    keys = [key for key in item.keys if not key.startswith(("id:", "needs:"))]
    if not any(key.startswith("owns:") for key in keys):
        keys.insert(0, "owns: **")
    header = "\n".join((*keys, f"needs: {', '.join(needs) or 'none'}"))
    checks = "\n".join(f"    {gate}" for gate in brief.parse_header(header.encode()).gates)
    under = f' (under "{item.section}")' if item.section else ""
    parts = (
        header,
        f"# TASK: {item.title}",
        item.body,
        f"This is one item of the list {source}{under}. Others are doing the rest of it right"
        " now, so do only this one, and do not tick it off.",
        "## Checks",
        f"Run these before you finish:\n\n{checks}" if checks else "The project's gates must pass.",
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold()


def _is_quoted(token: Token) -> bool:
    is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
    return is_comment or token.type == "fence"


def _end_of_item(lines: list[str], start: int, end: int) -> int:
    """People indent by two under `1.` as well, where Markdown asks for three."""
    margin = indent_of(lines[start]) + 2
    while end < len(lines) and (not lines[end].strip() or indent_of(lines[end]) >= margin):
        end += 1
    return end


def _split(lines: list[str]) -> tuple[tuple[str, ...], str]:
    """An item's header lines, wherever they stand outside code, and the rest of its body."""
    lines = dedent("\n".join(" " * indent_of(s) + s.strip() for s in lines)).split("\n")
    keys, taken = [], set[int]()
    for number, line in prose("\n".join(lines)):
        is_code = indent_of(line) >= 4 and number > 1 and not lines[number - 2]
        key = _KEY.match(line.strip())
        if key and not is_code and number not in taken and _is_key(key[1]):
            value = re.sub(r"^`([^`]*)`$", r"\1", key[3].strip())
            more = list(_continuation(lines, number, key[1].lower(), value))
            keys.append("\n  ".join((f"{key[1].lower()}{key[2] or ''}: {value}", *more)))
            taken.update(range(number, number + len(more) + 1))
    body = (line for number, line in enumerate(lines, 1) if number not in taken)
    return tuple(keys), "\n".join(body).strip("\n")


def _is_key(word: str) -> bool:
    """A misspelt key counts, so that lint can name it; a sentence's "After:" does not."""
    meant = brief.meant_key(word.lower())
    is_near = bool(meant) and (word.islower() or meant in ("owns", "gate"))
    return is_near or word.lower() in ("id", *brief.HEADER_KEYS)


def _continuation(lines: list[str], number: int, key: str, value: str) -> Iterator[str]:
    previous = value
    for index in range(number, len(lines)):
        line = lines[index].strip()
        is_wrapped = previous.endswith(" \\") or (previous.endswith(",") and key != "gate")
        is_listed = not value and line.startswith(("- ", "* ", "+ ")) and not _BOX.match(line)
        other = _KEY.match(line)
        if not line or not (is_wrapped or is_listed) or (other and _is_key(other[1])):
            return
        yield (previous := line)
