"""What a wave is asked to do, and what it reports."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec.structs import replace

from flywheel.config import Config
from flywheel.errors import Exit
from flywheel.protocol.forecast import Forecast
from flywheel.protocol.steps import End, Policy

if TYPE_CHECKING:
    from flywheel.factory.remote.health import HostHealth
    from flywheel.factory.shipping.options import ShipOptions


@dataclass(frozen=True, kw_only=True)
class Options:
    """How far a wave takes its units, and how: the flags of `flywheel run`."""

    jobs: int = 0  # running agents; 0 is the hosts' slots, or the worker's `max_parallel`
    land: bool = False
    ship: "ShipOptions | None" = None  # with `land`: through pull requests
    corrections: int = 1
    review: bool = False  # as if `review.required` were set
    allow_untriaged: str = ""  # the reason for landing over a `git-write` signal
    allow_red_base: bool = False
    dry_run: bool = False  # stop after the checks, with a forecast
    allow_overlap: bool = False
    base: str = ""  # without `land`: start from here, not from the target's tip
    worker: str = ""
    model: str = ""
    force_model: bool = False
    strict_brief: bool = False
    start_timeout: float | None = None
    stall_timeout: float | None = None

    def policy(self, config: Config) -> Policy:
        review = replace(config.review, required=True) if self.review else config.review
        return Policy(self.land, self.corrections, config.limits, review)


@dataclass
class Tally:
    """A wave's result. It is filled in as units end, so it is true of an interrupted wave too."""

    tasks: list[str] = field(default_factory=list)
    ends: dict[str, End] = field(default_factory=dict)
    signals: dict[str, list[str]] = field(default_factory=dict)  # those that were landed over
    target: str = ""
    cost: float = 0.0
    tokens: int = 0
    forecast: Forecast | None = None  # of a dry run, whose `ends` are the units that it would hold
    hosts: "list[HostHealth]" = field(default_factory=list)  # of a dry run

    @property
    def exit_code(self) -> int:
        codes = (self.ends[t].code if t in self.ends else Exit.REFUSED for t in self.tasks)
        return max(codes, default=Exit.OK)
