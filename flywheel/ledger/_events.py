"""The ledger's record.

The protocol lets nearly any key ride on any kind, and fixes one order for all keys. So there is
one flat struct, with its fields in that order; `_kinds.py` says what each kind must carry.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

Strings = tuple[str, ...]
LARGEST = 2**53  # of the numbers that are folded, which must fit the cache's 64 bits
Whole = Annotated[int, Meta(ge=-LARGEST, le=LARGEST)]


class Tokens(Struct, frozen=True):
    """Disjoint counts: `output` leaves out `reasoning`, and `input` leaves out the cache."""

    input: Whole = 0
    output: Whole = 0
    reasoning: Whole = 0
    cache_read: Whole = 0
    cache_write: Whole = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input,
            self.output + other.output,
            self.reasoning + other.reasoning,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
        )

    @property
    def spent(self) -> int:
        """What counts against a token budget."""
        return self.input + self.output + self.reasoning


class Header(Struct, frozen=True, kw_only=True, rename="pascal"):
    """A brief's parsed header. The quiet lists hold 1-based gate numbers."""

    owns: Strings = ()
    owns_none: bool = False
    needs: Strings = ()
    needs_declared: bool = False
    needs_state: Strings = ()
    needs_state_link: Strings = ()
    needs_state_copy: Strings = ()
    needs_state_install: Strings = ()
    gates: Strings = ()
    live_gates: Strings = ()
    quiet_gates: tuple[int, ...] = ()
    quiet_live_gates: tuple[int, ...] = ()
    exclusive: Strings = ()
    needs_env: Strings = ()
    preflight: Strings = ()
    review: Strings = ()
    line: str = ""
    kind: str = ""
    sha256: str = field(default="", name="SHA256")


class Score(Struct, frozen=True):
    model: str = ""
    attempts: int = 0
    score: float | None = None


class Route(Struct, frozen=True, kw_only=True, omit_defaults=True):
    model: str
    pick: str
    objective: str
    draw: float
    kind: str = ""
    basis: str = ""
    scores: tuple[Score, ...] = ()


class PausedModel(Struct, frozen=True):
    model: str
    reset_at: str


class Health(Struct, frozen=True, kw_only=True, omit_defaults=True):
    running: int
    stalled: int
    rate_limited: int
    finished: int
    stale_after: str = ""
    andon: int
    paused_models: tuple[PausedModel, ...] = ()
    oldest_in_flight: str = ""
    controller_generation: int
    version: str = ""


class Goal(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    title: str
    acceptance: Strings = ()
    required: Strings = ()
    status: str


class ChangedFile(Struct, frozen=True, omit_defaults=True):
    path: str
    lines: int
    headings: int = 0


class WaveRecord(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """On the first step that a wave takes, and with its outcome on the note that ends it."""

    id: str
    units: Strings
    jobs: int
    target: str = ""
    failed: dict[str, str] = {}  # unit -> cause
    unfinished: Strings = ()  # when the wave was stopped


class Event(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """One line of the ledger. The writer fills in `ts` and `prev`."""

    ts: str = ""
    task: str = ""
    kind: str = ""
    session: str = ""
    model: str = ""
    attempt: str = ""
    rc: Whole | None = None
    reason: str = ""
    signal: str = ""
    verdict: str = ""
    brief: str = ""
    needs: Strings = ()
    owns: Strings = ()
    line: str = ""
    header: Header | None = None
    commit: str = ""
    base: str = ""
    note: str = ""
    checkpoint: str = ""
    uncommitted: Strings = ()
    paths: Strings = ()
    lead_implemented: bool = False
    adapter: str = ""
    worker: str = ""
    variant: str = ""
    lead: str = ""
    path: str = ""
    sha256: str = ""
    tokens: Tokens | None = None
    cost: float = 0
    steps: int = 0
    peak_reasoning: int = 0
    wrote: Strings = ()
    wrote_from_tree: Strings = ()
    linked: Strings = ()
    escaped: Strings = ()
    copied: Strings = ()
    installed: Strings = ()
    install: str = ""
    commands: Strings = ()
    gates_unrun: Strings = ()
    tree: str = ""
    panel: Strings = ()
    reset_at: str = ""
    limit_utilization: float = 0
    limit_reset_at: str = ""
    limit_window: str = ""
    workdir: str = ""
    slot: int = 0
    gate: str = ""
    command: str = ""
    duration_ms: int = 0
    outside: Strings = ()
    churn: dict[str, str] | None = None
    baseline: dict[str, str] | None = None
    baselined: Strings = ()
    attributed: Strings = ()
    ignored: Strings = ()
    files: tuple[ChangedFile, ...] = ()
    worktrees: dict[str, dict[str, str]] | None = None
    persona: str = ""
    goal_id: str = ""
    goal: Goal | None = None
    increment: Whole = 0
    issue: int = 0
    source: str = ""
    scope: str = ""
    severity: str = ""
    title: str = ""
    observed: str = ""
    evidence: str = ""
    ask: str = ""
    signals: Strings = ()
    id: str = ""
    line_no: int = 0
    category: str = ""
    finding: str = ""
    file: str = ""
    break_prev: str = ""
    version: str = ""
    checks: Strings = ()
    health: Health | None = None
    until: str = ""
    stop: bool = False
    step: str = ""
    result: str = ""
    route: Route | None = None
    rule: str = ""

    # flywheel's own keys, which the Go tool ignores.
    automatic: bool = False  # a wave gave this verdict, not a person
    cause: str = ""  # dispatched: why a wave sent the unit back
    snapshot: str = ""  # dispatched: the kept copy of the prompt
    host: str = ""  # where the attempt or the reading ran, if not here
    batch: str = ""  # landed, rebased: the merge queue's group that holds the readings
    head: str = ""  # landed: the measured commit that the target moved to
    round: int = 0  # reviewed, group_reviewed: the agent round
    wave: WaveRecord | None = None
    unknown: dict[str, Any] | None = None  # keys that a stored line has and this version lacks

    prev: str = ""
