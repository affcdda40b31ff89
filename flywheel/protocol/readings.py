"""What a unit's `validated` and `owns_checked` events say of one tree."""

from dataclasses import dataclass

from flywheel.ledger import Event, Header
from flywheel.protocol.history import History, last, since
from flywheel.protocol.phrases import some

NO_CHANGE = "no-change"  # the reason on an owns check that found none of the unit's own work
# What stands before a path in `outside` when a merge, not the owns, keeps it from landing.
MARKERS_LEFT, UNRESOLVED = CONFLICTED = ("conflict markers left in ", "unresolved conflict in ")
# The protocol's words before the strays of a unit that has its own tree.
LEFT_OUT = "left uncommitted by the attempt commit: "


def outside(check: Event) -> tuple[str, ...]:
    """What an owns check found outside, as it is told to people and agents."""
    return tuple(entry.removeprefix(LEFT_OUT) for entry in check.outside)


def gates_of(header: Header, *, live: bool = True) -> dict[str, str]:
    """Gate id -> command."""
    gates = {str(number): command for number, command in enumerate(header.gates, 1)}
    if live:
        gates |= {f"live{n}": command for n, command in enumerate(header.live_gates, 1)}
    return gates


def passed(reading: Event) -> bool:
    """A gate that could not run, or that changed the tree, has a reason and has not passed."""
    return reading.rc == 0 and not reading.reason


def is_green(history: History, header: Header) -> bool:
    """Whether the unit's latest readings, since it last finished or moved, have no shortfall."""
    checked = last(since(history, "finished", "rebased"), "owns_checked")
    return bool(checked and not Readings.of(history, header, checked.tree).shortfalls)


def describe(reading: Event) -> str:
    """How a gate ended, in a few words."""
    if not reading.reason:
        return f"exit {reading.rc}"
    return f"{reading.reason}: {reading.note}" if reading.note else reading.reason


@dataclass(frozen=True)
class Readings:
    tree: str
    gates: dict[str, Event | None]
    owns: Event | None

    @classmethod
    def of(cls, history: History, header: Header, tree: str) -> "Readings":
        """The latest reading of each gate on `tree` since the unit last finished."""
        wanted = gates_of(header)
        gates: dict[str, Event | None] = dict.fromkeys(wanted)
        owns = None
        for event in since(history, "finished"):
            if event.tree != tree:
                continue
            if event.kind == "owns_checked":
                owns = event
            elif event.kind == "validated" and event.gate in wanted:
                if event.command in ("", wanted[event.gate]):
                    gates[event.gate] = event
        return cls(tree, gates, owns)

    @property
    def failed(self) -> list[Event]:
        return [reading for reading in self.gates.values() if reading and not passed(reading)]

    @property
    def shortfalls(self) -> list[str]:
        """Everything that keeps the tree from a pass."""
        problems = [f"gate {gate} has no reading" for gate, r in self.gates.items() if not r]
        problems += [f"gate {r.gate} `{r.command}` failed ({describe(r)})" for r in self.failed]
        if not self.gates:
            problems.append("no gate is declared")
        if not self.owns:
            problems.append("the owns check has no reading")
        elif self.owns.outside:
            problems.append(f"outside its owns: {some(outside(self.owns))}")
        return problems
