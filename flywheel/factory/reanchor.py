"""`flywheel log --reanchor`: a break in the chain is explained, never repaired by an edit."""

from flywheel.errors import Refusal
from flywheel.factory.context import Factory
from flywheel.ledger import Break, Event, check_chain


async def reanchor(factory: Factory, note: str, *, force: bool = False) -> Break:
    """Acknowledge the first break that nobody has. A missing record needs `force`."""
    factory.require_lead("acknowledge a break in the ledger")
    if not (found := check_chain(factory.paths.home).broken):
        raise Refusal("T10", "the chain is intact", fix="there is nothing to acknowledge")
    if not found.prev:
        raise Refusal("T10", f"{found}, which cannot be acknowledged", fix=found.fix)
    if found.kind == "removed" and not force:
        raise Refusal(
            "T10",
            f"{found}, so a record was edited or deleted",
            fix="restore it, or add --force to record that its loss is explained",
        )
    await factory.record(
        Event(
            kind="reanchored",
            session=factory.session,
            note=note,
            file=found.file,
            line_no=found.line,
            break_prev=found.prev,
            sha256=found.sha256,
            reason=found.kind,
        )
    )
    return found
