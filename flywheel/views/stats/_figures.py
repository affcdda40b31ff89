"""The totals, and the scoreboard of models."""

from collections import Counter

from msgspec import Struct

from flywheel.config import Baseline
from flywheel.ledger import State, Tokens, is_group
from flywheel.protocol import history as past
from flywheel.protocol.history import History
from flywheel.protocol.readings import passed
from flywheel.protocol.scoreboard import Key, Row, score
from flywheel.views.stats._flow import Flow, Metrics, ratio
from flywheel.views.stats._review import ReviewFigures, review_figures


class ModelRow(Struct, kw_only=True):
    """A rate of fewer than three cases is None."""

    kind: str
    adapter: str
    model: str
    variant: str
    attempts: int
    accepted: int
    clean_rate: float | None
    gate_pass_rate: float | None
    accepted_rate: float | None
    cost: float
    cost_per_accepted: float | None
    tokens: Tokens


class Comparison(Struct):
    """What the same tokens would have cost at the config's `baseline` prices."""

    model: str
    cost: float
    ratio: float | None  # of the real cost to that


class Stats(Struct, kw_only=True, omit_defaults=True):
    units: int
    counts: dict[str, int]
    attempts: int
    corrections: int
    first_pass_rate: float | None  # of judged units: accepted with no gate failed and no rework
    finish_reasons: dict[str, int]
    signals: dict[str, int]
    cost: float
    cost_per_landed: float | None
    tokens: Tokens
    baseline: Comparison | None
    review: ReviewFigures
    by_model: list[ModelRow] | None = None
    by_model_kind: list[ModelRow] | None = None
    metrics: Metrics | None = None


def stats(
    state: State,
    baseline: Baseline,
    *,
    by_model: bool = False,
    by_kind: bool = False,
    window: tuple[int, int] | None = None,
) -> Stats:
    """With a `window`, from and to in nanoseconds, the flow within it is measured too."""
    attempts: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    judged: Counter[bool | None] = Counter()
    flow = window and Flow(*window)
    models: dict[Key, Row] = {}
    kinds: dict[Key, Row] = {}
    for history in state.histories():
        for event in history:
            if event.kind == "dispatched":
                attempts[event.attempt[:1]] += 1
            elif event.kind in ("finished", "lost"):
                reasons["lost" if event.kind == "lost" else event.reason or "stop"] += 1
        judged[_passed_first_time(history)] += 1
        if by_model or by_kind:
            score(models, history, by_kind=False)
        if by_kind:
            score(kinds, history, by_kind=True)
        if flow:
            flow.count(history)
    counts = {status: n for status, n in state.counts().items() if status}
    return Stats(
        units=sum(counts.values()),
        counts=counts,
        attempts=attempts.total(),
        corrections=attempts["c"],
        first_pass_rate=ratio(judged[True], judged[True] + judged[False]),
        finish_reasons=dict(reasons.most_common()),
        signals=dict(Counter(event.signal for event in state.of_kind("signal")).most_common()),
        cost=round(state.cost, 6),
        cost_per_landed=ratio(state.cost, counts.get("landed", 0)),
        tokens=state.tokens,
        baseline=_compare(state, baseline) if baseline != Baseline() else None,
        review=review_figures(state),
        by_model=_model_rows(models) if by_model or by_kind else None,
        by_model_kind=_model_rows(kinds) if by_kind else None,
        metrics=flow.metrics(state) if flow else None,
    )


def _passed_first_time(history: History) -> bool | None:
    """None until something has judged the unit's work."""
    if is_group(history[0].task) or not past.last(history, "dispatched"):
        return None
    verdict = None
    for event in history:
        if event.kind == "validated" and not passed(event):
            return False
        if event.kind == "owns_checked" and (event.outside or event.reason):
            return False
        if event.kind in ("inspected", "reviewed") and event.verdict not in ("pass", "crashed"):
            return False
        if event.kind in ("inspected", "landed"):
            verdict = True
    return verdict


def _model_rows(board: dict[Key, Row]) -> list[ModelRow]:
    return [
        ModelRow(
            **key._asdict(),
            attempts=row.attempts,
            accepted=row.accepted,
            clean_rate=row.clean_rate,
            gate_pass_rate=row.gate_pass_rate,
            accepted_rate=row.accepted_rate,
            cost=round(row.cost, 6),
            cost_per_accepted=ratio(row.cost, row.accepted),
            tokens=row.tokens,
        )
        for key, row in sorted(board.items())
    ]


def _compare(state: State, prices: Baseline) -> Comparison:
    tokens = state.tokens
    cost = (
        tokens.input * prices.input_per_mtok
        + (tokens.output + tokens.reasoning) * prices.output_per_mtok
        + tokens.cache_read * prices.cache_read_per_mtok
        + tokens.cache_write * prices.cache_write_per_mtok
    ) / 1e6
    return Comparison(prices.model, round(cost, 6), ratio(state.cost, cost))
