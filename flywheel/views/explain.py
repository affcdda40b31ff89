"""A unit's story as text."""

from collections.abc import Iterator

from msgspec.structs import replace

from flywheel.ledger import State
from flywheel.protocol.given_up import given_up
from flywheel.protocol.phrases import some
from flywheel.views.story import Story, story
from flywheel.views.text import columns, local_time, money


def explanation(state: State, task: str) -> Story:
    return replace(story(state, task), held=given_up(state).get(task, ""))


def story_lines(story: Story) -> Iterator[str]:
    count = len(story.attempts)
    yield (
        f"{story.task}: {story.status or 'not a unit'}"
        + (story.commit and f" as {story.commit[:12]}")
        + f", {count} attempt{'s' * (count != 1)}, {money(story.cost)}"
    )
    facts = {
        "held": story.held,
        "brief": story.brief,
        "owns": some(story.owns),
        "needs": some(story.needs),
        "superseded": some([commit[:12] for commit in story.superseded]),
        "queue": story.batch and f"flywheel explain {story.batch}",
        "untriaged": some(story.untriaged),
        "open findings": some([str(f["id"]) for f in story.findings if f["status"] == "open"]),
    }
    yield from columns((fact for fact in facts.items() if fact[1]), indent="  ")
    yield ""
    yield from moment_lines(story)


def moment_lines(story: Story) -> list[str]:
    return columns((local_time(m.ts), m.attempt, f"{m.kind}: {m.text}") for m in story.moments)
