"""`flywheel status --health`: the controller's latest record."""

from msgspec import Struct

from flywheel.ledger import SECOND, Health, State, instant
from flywheel.protocol.andon import age
from flywheel.views.text import clock_time, one_line


class Report(Struct):
    ts: str
    age: str
    stale: bool
    health: Health

    def text(self, now: int) -> str:
        if self.stale:
            return (
                f"health STALE ({self.age}): the controller is not recording;"
                " run flywheel controller"
            )
        h = self.health
        paused = ", ".join(
            f"{p.model} until {clock_time(p.reset_at, now)}" for p in h.paused_models
        )
        return one_line(
            f"health {self.age} ago: running {h.running}, stalled {h.stalled},"
            f" rate-limited {h.rate_limited}{paused and f' (paused: {paused})'}, andon {h.andon},"
            f"{h.oldest_in_flight and f' oldest {h.oldest_in_flight},'}"
            f" controller gen {h.controller_generation}, flywheel {h.version}"
        )


def latest_health(state: State, now: int, stale_after: float) -> Report | None:
    record = next(state.newest("health"), None)
    if not (record and record.health):
        return None
    is_stale = now - instant(record.ts) > stale_after * SECOND
    return Report(record.ts, str(age(record.ts, now)), is_stale, record.health)
