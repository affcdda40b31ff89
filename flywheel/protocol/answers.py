"""What reviewers and workers answer, and whether it is an answer at all."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from flywheel.protocol.findings import DISMISSED, SEVERITIES
from flywheel.protocol.phrases import flat

MOST_NITS = 3
MOST_FINDINGS = 100
_OBJECTS_TRIED = 2000  # from the end of a reply; trying one can cost the reply's whole length

_OBJECT = re.compile(r'\{\s*"')
_MEANT_AS_THE_ANSWER = re.compile(r'\{\s*"findings"\s*:\s*\[\s*\{')
_RESPONSE = re.compile(
    r"^[ \t>*+`_-]*+FINDING[ \t]+[*`]*([\w.:-]+?)[*`]*:[ \t*`]*(fixed|disputed)\b[ \t*`:.,—-]*(.*)",
    re.MULTILINE | re.IGNORECASE,
)


class BadAnswer(ValueError):
    """Its text is told to the reviewer that tries again."""


class Report(msgspec.Struct, frozen=True):
    """One finding, as a reviewer words it."""

    severity: str
    file: str
    claim: str
    scenario: str
    category: str | None = ""
    line: int | None = 0
    fix: str | None = ""


def read_reports(reply: str, *, workdir: str = "") -> list[Report]:
    """The findings in the reply's last JSON object that has any. Raises `BadAnswer`."""
    decode = json.JSONDecoder(strict=False).raw_decode
    starts = [match.start() for match in _OBJECT.finditer(reply)]
    for start in reversed(starts[-_OBJECTS_TRIED:]):
        try:
            found, _ = decode(reply, start)
        except (ValueError, RecursionError) as error:
            # Going on could take an earlier, empty draft for the answer.
            if _MEANT_AS_THE_ANSWER.match(reply, start):
                raise BadAnswer(f"the findings are not valid JSON: {error}") from error
            continue
        if "findings" in found:
            try:
                reports = msgspec.convert(found["findings"], list[Report], strict=False)
            except ValueError as error:
                raise BadAnswer(f"the findings have the wrong shape: {error}") from error
            if len(reports) > MOST_FINDINGS:
                raise BadAnswer(f"there are more than {MOST_FINDINGS} findings")
            return [_tidied(report, workdir) for report in reports]
    raise BadAnswer('the reply holds no JSON object with a "findings" list')


def _tidied(report: Report, workdir: str) -> Report:
    return Report(
        severity=flat(report.severity).lower(),
        category=flat(report.category or "").lower(),
        file=posixpath.normpath(
            report.file.removeprefix(f"{workdir}/") if workdir else report.file
        ),
        line=report.line or 0,
        claim=flat(report.claim),
        scenario=flat(report.scenario),
        fix=flat(report.fix or ""),
    )


def is_in_a_tree(path: str) -> bool:
    return path.isprintable() and path.partition("/")[0] not in ("", ".", "..")


def objections(reports: Sequence[Report], lines: Mapping[str, int], category: str) -> Iterator[str]:
    """Why the answer is refused. `lines` has the length of each named file that exists."""
    for number, report in enumerate(reports, 1):
        name = f"finding {number}"
        if report.severity not in SEVERITIES:
            yield f"{name}: severity {report.severity!r} is not one of {', '.join(SEVERITIES)}"
        if category and report.category != category:
            yield f"{name}: its category must be {category}"
        if not (report.claim and report.scenario):
            yield f"{name}: it needs a claim and a scenario"
        if report.file not in lines:
            yield f"{name}: {flat(report.file)} is not a file of the tree"
        elif not 0 <= (report.line or 0) <= lines[report.file]:
            yield f"{name}: {report.file} has no line {report.line}"
    if sum(report.severity == "nit" for report in reports) > MOST_NITS:
        yield f"there are more than {MOST_NITS} nits"


def read_responses(report: str) -> dict[str, tuple[str, str]]:
    """Finding id -> the worker's last verdict on it, and its note."""
    responses = {}
    for finding, verdict, words in _RESPONSE.findall(report):
        note = flat(words)  # which must not read as the lead's dismissal
        responses[finding] = verdict.lower(), f'"{note}"' if note.startswith(DISMISSED) else note
    return responses
