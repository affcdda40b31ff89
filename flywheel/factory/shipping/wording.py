"""What a shipped unit's commits and pull request say. All of it comes from the ledger."""

from dataclasses import dataclass
from textwrap import indent

from flywheel._version import __version__
from flywheel.factory.landing.candidates import Candidate
from flywheel.factory.shipping.options import ShipOptions
from flywheel.protocol import history as past
from flywheel.protocol.readings import Readings, passed

_LONGEST_TITLE = 240  # GitHub takes 256 characters, and the number is added on merging


@dataclass(frozen=True)
class Wording:
    candidate: Candidate
    history: past.History
    options: ShipOptions

    @property
    def title(self) -> str:
        return " ".join((self.options.title or self.candidate.title).split())[:_LONGEST_TITLE]

    @property
    def commit_message(self) -> str:
        subject = self.options.message.strip() or f"{self.candidate.task} ship"
        return f"{subject}\n\n{self.trailers}\n"

    @property
    def trailers(self) -> str:
        task = self.candidate.task
        lines = [f"Flywheel-Task: {task}"]
        if self.options.signature:
            facts = f"unit {task}, attempt {self._attempt}, {self._gates}"
            lines.append(f"Shipped-by: flywheel {__version__} ({facts})")
        return "\n".join(lines)

    @property
    def body(self) -> str:
        parts = [self.options.body.strip() or self._summary]
        if issue := past.last(self.history, "planned"):
            parts += [f"Closes {issue.evidence or f'#{issue.issue}'}"] if issue.issue else []
        if self.options.signature and "Shipped by flywheel " not in parts[0]:
            corrections = sum(e.attempt.startswith("c") for e in past.dispatches(self.history))
            parts.append(
                f"Shipped by flywheel {__version__} · unit {self.candidate.task} · {self._gates}"
                f" · {corrections} correction(s)"
            )
        return "\n\n".join(parts) + "\n"

    @property
    def _summary(self) -> str:
        gates = indent("\n".join(self.candidate.header.gates), "    ")
        return f"Unit `{self.candidate.task}` passed its inspection and these gates:\n\n{gates}"

    @property
    def _attempt(self) -> str:
        dispatched = past.last(self.history, "dispatched")
        return dispatched.attempt if dispatched else "none"

    @property
    def _gates(self) -> str:
        verdict = past.last(self.history, "inspected")
        tree = verdict.tree if verdict else ""
        gates = Readings.of(self.history, self.candidate.header, tree).gates
        return f"{sum(bool(r and passed(r)) for r in gates.values())}/{len(gates)} gates"
