"""What `run --dry-run` prints."""

from flywheel.factory.wave.options import Tally
from flywheel.protocol.forecast import Forecast


def forecast_document(forecast: Forecast, tally: Tally) -> dict[str, object]:
    return {
        "order": forecast.order,
        "overlaps": forecast.overlaps,
        "critical_path": forecast.critical_path,
        "held": tally.ends,
        **({"hosts": tally.hosts} if tally.hosts else {}),
    }


def forecast_text(forecast: Forecast, tally: Tally) -> str:
    lines = ["Order (the units on one line run side by side):"]
    lines += (f"{n:4}  {', '.join(tasks)}" for n, tasks in enumerate(forecast.order, 1))
    lines.append("Overlaps (these take turns):" if forecast.overlaps else "Overlaps: none")
    lines += (f"  {' and '.join(o.tasks)}: {o.rule} {o.on}" for o in forecast.overlaps)
    lines.append(f"Critical path: {' -> '.join(forecast.critical_path) or 'none'}")
    lines += ["Hosts:"] * bool(tally.hosts)
    for host in tally.hosts:
        lines.append(f"  {host.name}: {'ok' if host.is_fit else 'NOT FIT'}: {host.detail}")
        lines += [f"    fix: {host.fix}"] * bool(host.fix)
    if tally.ends:
        lines.append("Would not run:")
        lines += (f"  {task}: {end.cause}\n    fix: {end.fix}" for task, end in tally.ends.items())
    return "\n".join((*lines, "This was a dry run: no agent was started."))
