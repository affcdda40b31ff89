"""What a release's changelog, notes and calibration report claim."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

_ANY_VERSION = r"\d+\.\d+"
_HEADING = re.compile(r"^(?:(#+) .*|\S.*(?=\n(?:={3,}|-{3,}|~{3,})$))", re.MULTILINE)
_VISIBLE_CHANGE = re.compile(r"(?:feat|fix)(?:\([^)]*\))?!?: .*\((#\d+)\)")
_TOTAL = re.compile(r"^\*\*Total: (\d{1,9}) of ([1-9]\d{0,8}) found", re.MULTILINE)
_RECALL = re.compile(r"\brecall\b[\"*:= ]{1,8}(\d+(?:\.\d+)?) ?(%?)", re.IGNORECASE)


def names_version(text: str, tag: str) -> bool:
    """1.2.1 is in `v1.2.1,` but not in `1.2.10`, `11.2.1` or `1.2.1-rc1`."""
    version = re.escape(re.sub(r"^\D+(?=\d)", "", tag))
    later = r"\w|\.\w|-(?:rc|alpha|beta|dev|pre)"
    return re.search(rf"(?<![\d.]){version}(?!{later})", text) is not None


def section(changelog: str, tag: str) -> str | None:
    """The entry for `tag`: from its heading to the next heading that names a version."""
    text = changelog.replace("\r\n", "\n")
    # A link to a comparison names the previous version too.
    titles = ((m, re.sub(r"\]\([^()]*\)", "", m[0])) for m in _HEADING.finditer(text))
    own = None
    for heading, title in titles:
        if not own:
            own = heading if names_version(title, tag) else None
        elif re.search(_ANY_VERSION, title) and len(heading[1] or "") <= len(own[1] or ""):
            return text[own.start() : heading.start()]
    return text[own.start() :] if own else None


def unlisted(entry: str, subjects: Iterable[str]) -> list[str]:
    """The pull requests of `feat:` and `fix:` commits that the entry leaves out."""
    listed = set(re.findall(r"#\d+", entry))
    changes = filter(None, map(_VISIBLE_CHANGE.fullmatch, subjects))
    return [change[1] for change in changes if change[1] not in listed]


def usages(notes: str, program: str) -> dict[str, list[str]]:
    """Subcommand ("" for none) -> long flags, from each code span that starts with `program`."""
    found: dict[str, list[str]] = {}
    for span in re.findall(r"`([^`\n]+)`", notes):
        match span.split():
            case [first, second, *rest] if first == program:
                command = second if re.fullmatch(r"[a-z][a-z0-9-]*", second) else ""
                flags = (re.match(r"--[a-z][a-z0-9-]*", word) for word in (second, *rest))
                found.setdefault(command, []).extend(flag[0] for flag in flags if flag)
    return found


def mentions(text: str, word: str) -> bool:
    """A flag may be written with one dash, as Go programs do in their help."""
    dashes = "--?" if word.startswith("-") else ""
    return re.search(rf"(?<![\w-]){dashes}{re.escape(word.lstrip('-'))}(?![\w-])", text) is not None


def recall(report: str) -> float | None:
    """The total of a `review calibrate` report, as text or JSON.

    Of any other report, the lowest recall that it states, as `recall: 0.8` or `recall 80%`.
    """
    if total := _TOTAL.search(report):
        return int(total[1]) / int(total[2])
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        return float(json.loads(report)["total"]["recall"])
    stated = (
        float(number) / (100 if percent else 1) for number, percent in _RECALL.findall(report)
    )
    return min((value for value in stated if value <= 1), default=None)
