"""Choosing among a worker's candidate models. The same ledger always gives the same choice."""

from hashlib import sha256
from itertools import islice

from flywheel.config import Worker
from flywheel.ledger import Route, Score, State
from flywheel.protocol.history import History
from flywheel.protocol.scoreboard import Key, scoreboard

_RECENT = 400  # events of each candidate, two to an attempt, whose units are scored


def route(state: State, worker: Worker, task: str, kind: str) -> Route | None:
    """Take the best candidate, or now and then the least tried of the others."""
    routing = worker.routing
    if not routing.candidates:
        return None
    recent = (islice(state.newest_of_model(model), _RECENT) for model in routing.candidates)
    tasks = sorted({event.task for events in recent for event in events if event.task})
    histories = [state.history(task) for task in tasks]

    basis, scores = "kind", _scores(histories, worker, kind)
    if not kind or not _best(worker, scores):
        basis, scores = "model", _scores(histories, worker, "")
    best = _best(worker, scores)

    dispatches = sum(event.kind == "dispatched" for event in state.history(task))
    key = f"{routing.seed}\0{task}\0{dispatches}"
    draw = _draw(key)
    if best and (draw >= routing.explore or len(scores) == 1):
        pick, chosen = "exploit", best
    else:
        others = [score for score in scores if score is not best]
        fewest = min(score.attempts for score in others)
        pool = [score for score in others if score.attempts == fewest]
        pick, chosen = "explore", pool[int(_draw(f"{key}\0explore") * len(pool))]
    return Route(
        model=chosen.model,
        pick=pick,
        objective=routing.objective,
        draw=draw,
        kind=kind,
        basis=basis,
        scores=scores,
    )


def _scores(histories: list[History], worker: Worker, kind: str) -> tuple[Score, ...]:
    board, routing = scoreboard(histories, by_kind=bool(kind)), worker.routing
    rows = {m: board.get(Key(worker.adapter, m, worker.variant, kind)) for m in routing.candidates}
    return tuple(
        Score(model, row.attempts, getattr(row, routing.objective)) if row else Score(model)
        for model, row in rows.items()
    )


def _best(worker: Worker, scores: tuple[Score, ...]) -> Score | None:
    routing = worker.routing
    eligible = (s for s in scores if s.score is not None and s.attempts >= routing.min_attempts)
    sign = 1 if routing.objective == "cost_per_accepted" else -1
    return min(eligible, key=lambda score: sign * (score.score or 0), default=None)


def _draw(key: str) -> float:
    return (int.from_bytes(sha256(key.encode()).digest()[:8]) >> 11) / 2**53
