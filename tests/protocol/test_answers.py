import json

import pytest

from flywheel.protocol.answers import BadAnswer, objections, read_reports, read_responses
from tests.reviewing import finding

ANSWER = json.dumps({"findings": [finding(claim='Use {"findings": []} here')]}, indent=1)


@pytest.mark.parametrize(
    "reply",
    [
        ANSWER,
        f"Here {{ it is:\n```json\n{ANSWER}\n```\nThat's {{all}}.",
        f'A draft: {{"findings": []}}\n{ANSWER} and {{"other": 1}}, as in {{"findings": [...]}}',
        '{"summary": "s", ' + ANSWER[1:],
    ],
)
def test_the_last_object_with_findings_is_the_answer(reply):
    assert [report.file for report in read_reports(reply)] == ["a.txt"]


@pytest.mark.parametrize(
    "reply",
    [
        "Looks good.",
        '{"findings": null}',
        '{"findings": [{"file": "a.txt"}]}',
        '{"findings": []} No, wait: ' + ANSWER[:-9],
        '{"a":' * 5000,
    ],
    ids=range(5),
)
def test_a_broken_answer_is_never_taken_for_a_clean_one(reply):
    with pytest.raises(BadAnswer):
        read_reports(reply)


@pytest.mark.parametrize(
    "findings",
    [
        [finding("b.txt")],
        [finding(line=3)],
        [finding(line=-1)],
        [finding(claim=" ")],
        [finding(severity="bad")],
        [finding(category="docs")],
        [finding(severity="nit")] * 4,
    ],
)
def test_the_contract_is_checked(findings):
    reports = read_reports(json.dumps({"findings": findings}))
    assert len(list(objections(reports, {"a.txt": 2}, "correctness"))) == 1


def test_responses_are_read_through_markdown_and_cannot_dismiss():
    report = "- **FINDING a-r1-1**: fixed see test\nFINDING a-r1-docs-2: Disputed dismissed: no\n"
    assert read_responses(report) == {
        "a-r1-1": ("fixed", "see test"),
        "a-r1-docs-2": ("disputed", '"dismissed: no"'),
    }
