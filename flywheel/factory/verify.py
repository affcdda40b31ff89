"""`flywheel verify`: every rule over every event, from the ledger's own bytes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from flywheel.factory.facts import Facts
from flywheel.ledger import Reader
from flywheel.paths import Paths
from flywheel.protocol import history as past
from flywheel.protocol.rules import RULES, breaches, remarks

# The protocol's order: T1 T3 T4 T5 T8 R1 W1 P1.
_AS_REPORTED = sorted(RULES, key=lambda rule: ("TRWP".find(rule.name[0]), rule.name))


class Item(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    task: str
    rule: str
    passes: bool = msgspec.field(name="pass")
    inconclusive: bool = False
    reason: str


def verify(
    paths: Paths, tasks: Sequence[str] | None = None, *, workdir: Path | None = None
) -> list[Item]:
    """One item per rule and task; by default for every task in the ledger."""
    facts = Facts(paths, Reader(paths.home, cache=False).state, workdir)
    if tasks is None:
        return [item for task in facts.state.tasks() for item in _items(facts, task, named=False)]
    return [item for task in tasks for item in _items(facts, task, named=True)]


def _items(facts: Facts, task: str, *, named: bool) -> Iterator[Item]:
    history = facts.history(task)
    for rule in _AS_REPORTED:
        found = list(breaches(history, rule, facts))
        if task.startswith("group:") and not found:
            continue
        if rule.name == "T3" and named and not past.plan(history):
            yield Item(task=task, rule="T3", passes=False, reason="the unit has no planned brief")
            continue
        yield Item(
            task=task,
            rule=rule.name,
            passes=not found,
            inconclusive=bool(found) and all(breach.inconclusive for breach in found),
            reason="; ".join(
                [breach.problem for breach in found] or [rule.holds, *remarks(history, rule, facts)]
            ),
        )
