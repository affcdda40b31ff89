"""The figures as text."""

from collections.abc import Iterable, Iterator, Sequence

from flywheel.views.stats._figures import ModelRow, Stats
from flywheel.views.stats._flow import Metrics
from flywheel.views.stats._review import ReviewFigures
from flywheel.views.text import columns, money, percent, span


def stats_lines(stats: Stats) -> Iterator[str]:
    facts = {
        "units": f"{stats.units} ({_tally(stats.counts)})" if stats.units else "none",
        "attempts": f"{stats.attempts}, {stats.corrections} corrected or resumed",
        "first pass": percent(stats.first_pass_rate),
        "endings": _tally(stats.finish_reasons),
        "signals": _tally(stats.signals),
        "cost": _cost(stats.cost, stats.cost_per_landed),
        "tokens": f"{stats.tokens.spent:,}, and {stats.tokens.cache_read:,} read from the cache",
    }
    if baseline := stats.baseline:
        facts["baseline"] = (
            f"{money(baseline.cost)} on {baseline.model or 'the baseline'};"
            f" you paid {percent(baseline.ratio)} of that"
        )
    yield from columns(fact for fact in facts.items() if fact[1])
    yield from _review(stats.review)
    yield from _models(stats.by_model or [], by_kind=False)
    yield from _models(stats.by_model_kind or [], by_kind=True)
    if stats.metrics:
        yield from _metrics(stats.metrics)


def _review(review: ReviewFigures) -> Iterator[str]:
    yield from _table(
        "REVIEW ROUNDS NOT-PASS FINDINGS BLOCKING",
        [
            (row.level, row.rounds, row.rounds_not_pass, row.findings, row.blocking)
            for row in review.by_level
            if row.rounds or row.findings
        ],
    )
    yield from _table(
        "PERSONA REVIEWS FIXED DISPUTED DISMISSED FINDINGS",
        [
            (p.persona, p.reviews, p.fixed, p.disputed, p.dismissed, _tally(p.by_severity) or 0)
            for p in review.by_persona
        ],
    )
    if review.open_blocking:
        yield f"Blocking findings still open: {review.open_blocking}"


def _models(rows: list[ModelRow], *, by_kind: bool) -> Iterator[str]:
    yield from _table(
        "KIND " * by_kind + "MODEL ATTEMPTS CLEAN GATES ACCEPTED COST PER-ACCEPTED",
        [
            (
                *[row.kind or "-"] * by_kind,
                f"{row.adapter} {row.model} {row.variant}",
                row.attempts,
                *map(percent, (row.clean_rate, row.gate_pass_rate, row.accepted_rate)),
                *map(_dollars, (row.cost, row.cost_per_accepted)),
            )
            for row in rows
        ],
    )


def _metrics(metrics: Metrics) -> Iterator[str]:
    yield f"\nIn the last {'24 hours' if metrics.days == 1 else f'{metrics.days:g} days'}:"
    yield from columns(
        [
            ("landed", f"{metrics.landed} ({metrics.landed_per_day:g} a day)"),
            ("in progress", metrics.in_progress),
            ("attempts", f"{metrics.attempts}, {metrics.corrections} corrected or resumed"),
            ("rate limits", metrics.rate_limits),
            ("gates passed", percent(metrics.gate_pass_rate)),
            ("cost", _cost(metrics.cost, metrics.cost_per_landed)),
        ]
    )
    yield from _table(
        "TIME COUNT MEDIAN P90 TOTAL",
        [
            (name.replace("_", " "), t.count, span(t.median), span(t.p90), span(t.total))
            for name, t in metrics.times.items()
        ],
    )


def _table(heads: str, rows: Sequence[Sequence[object]]) -> Iterable[str]:
    return ["", *columns([heads.split(), *rows])] if rows else []


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{n} {name}" for name, n in counts.items())


def _cost(total: float, per_landed: float | None) -> str:
    each = "" if per_landed is None else f", {money(per_landed)} for each landed unit"
    return money(total) + each


def _dollars(amount: float | None) -> str:
    return "n/a" if amount is None else money(amount)
