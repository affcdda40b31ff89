"""`flywheel recover` as text."""

from collections.abc import Iterator

from flywheel.factory.operate.recover import Integrity, Recovery
from flywheel.factory.verify import Item

_HISTORY_SHOWN = 5


def recovery_text(recovery: Recovery, *, session: str, everything: bool) -> str:
    lines = list(_integrity(recovery.integrity, everything))
    lines += (f"applied: {what}" for what in recovery.applied)
    for unit in recovery.tasks:
        if everything or not (unit.dormant or unit.status == "landed"):
            advice = unit.next
            line = " ".join(filter(None, (unit.task, unit.attempt, unit.status)))
            line += f"{' (dormant)' * unit.dormant}: {advice.action} ({advice.reason})"
            line += advice.command and f" -> {advice.command}"
            is_anothers = session and unit.lead not in ("", session)
            lines.append(f"{line} [lead {unit.lead}]" if is_anothers else line)
    if not everything:
        if dormant := [unit.task for unit in recovery.tasks if unit.dormant]:
            lines.append(f"{len(dormant)} dormant units: {', '.join(dormant)}")
        if landed := sum(unit.status == "landed" for unit in recovery.tasks):
            lines.append(f"{landed} landed units")
    return "\n".join(lines)


def _integrity(integrity: Integrity, everything: bool) -> Iterator[str]:
    yield "; ".join((f"integrity: {'ok' if integrity.ok else 'FAIL'}", *integrity.acknowledged))
    if integrity.chain:
        yield f"  log: {integrity.chain}"
    for group in integrity.by_lead:
        if integrity.by_lead[0].lead:
            name = f"{group.lead or 'unrecorded'}{' (this session)' * group.current}"
            yield f"lead {name}: {len(group.failed)}"
        yield from map(_failure, group.failed)
    if integrity.history:
        yield f"history: {len(integrity.history)} failures on landed units"
        yield from map(_failure, integrity.history[: None if everything else _HISTORY_SHOWN])


def _failure(item: Item) -> str:
    return f"  {item.task} {item.rule}: {item.reason}"
