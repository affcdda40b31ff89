"""The end of a wave: what got there, what it cost, and what to do about the rest."""

from textwrap import indent
from typing import Any

from flywheel.factory.wave.options import Tally
from flywheel.protocol.phrases import some
from flywheel.views.text import money

_HARMLESS = {"no-plan": "Green, though the agent stated no plan first (no-plan)"}


def summary(tally: Tally) -> str:
    if not tally.tasks:
        return "Nothing to do: no unit has work left. Plan more with `flywheel plan BRIEF...`."
    ends = [(task, tally.ends[task]) for task in tally.tasks if task in tally.ends]
    arrived: dict[str, list[str]] = {}
    for task, end in ends:
        if not end.code:
            arrived.setdefault(end.cause, []).append(task)
    lines = [
        f"{len(tasks)} of {len(tally.tasks)} {how}"
        f"{f' on {tally.target}' if how == 'landed' else ''}: {some(tasks, 30)}"
        for how, tasks in arrived.items()
    ] or [f"0 of {len(tally.tasks)} got there"]
    lines.append(f"Spent {money(tally.cost)} and {tally.tokens:,} tokens")

    raised: dict[str, list[str]] = {}
    for task, signals in tally.signals.items():
        for signal in signals:
            raised.setdefault(signal, []).append(task)
    for signal, tasks in raised.items():
        remark = _HARMLESS.get(signal, f"Landed over the signal {signal}")
        lines.append(f"{remark}: {some(tasks)}")

    for task, end in ends:
        if end.code:
            lines += ["", f"{task}: {indent(end.cause, '    ').strip()}"]
            lines += [f"  next: {end.fix}"] if end.fix else []
    if cut_short := [task for task in tally.tasks if task not in tally.ends]:
        lines += ["", f"Interrupted: {some(cut_short)}", "  next: run the same command again"]
    elif "green" in arrived:
        lines += ["", "To land them: flywheel run --all --land"]
    return "\n".join(lines)


def summary_document(tally: Tally) -> dict[str, Any]:
    def unit(task: str) -> dict[str, Any]:
        if not (end := tally.ends.get(task)):
            return {"task": task, "ok": False, "outcome": "interrupted"}
        signals = tally.signals.get(task, [])
        facts = {"exit": int(end.code), "next": end.fix, "signals": signals}
        return {"task": task, "ok": not end.code, "outcome": end.cause, **facts}

    return {
        "target": tally.target,
        "cost": round(tally.cost, 6),
        "tokens": tally.tokens,
        "units": [unit(task) for task in tally.tasks],
    }
