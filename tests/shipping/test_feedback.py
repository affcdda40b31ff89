"""`feedback submit` with the real gh."""

import pytest

from tests.shipping.hub import SLUG

pytestmark = pytest.mark.real


def learn(project, title, *flags):
    details = ("--observed", "O", "--evidence", "/home/ada/x.log", "--ask", "A", *flags)
    project.run("feedback", "add", "--task", "a", "--severity", "P1", "--title", title, *details)


def test_only_what_was_shown_is_sent_and_only_with_consent(project, hub):
    project.unit("a")
    project.configure(feedback={"upstream": SLUG})
    learn(project, "Private", "--scope", "project")
    assert "nothing to submit" in project.run("feedback", "submit", "--yes").out
    learn(project, "Slow start")
    shown = project.run("feedback", "submit", code=6).out
    project.configure(feedback={"upstream": SLUG, "submit": "never"})
    assert "(rule feedback)" in project.run("feedback", "submit", "--yes", code=6).err
    project.configure(feedback={"upstream": "ada/absent"})
    assert "gh issue create failed" in project.run("feedback", "submit", "--yes", code=1).err
    assert not hub.issues

    project.configure(feedback={"upstream": SLUG})
    assert project.run("feedback", "submit", "--yes").out.endswith(f"{SLUG}/issues/1\n")
    [body] = (issue["body"] for issue in hub.issues.values())
    assert body in shown and "Slow start" in body
    assert "Private" not in body and "/home/ada" not in body
