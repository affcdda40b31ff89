"""Every key of the config, with its type, default and checks.

Reading, `get`, `set` and `show` all work from these declarations, so a new key is one line here
and one row in `docs/config.md`. Rules that span several keys are in `_checks.py`.
"""

from typing import Annotated, Any

from msgspec import Struct, field
from msgspec.structs import force_setattr

from flywheel.config._duration import Duration
from flywheel.config._values import (
    Amount,
    Branch,
    Count,
    CountOrDefault,
    Mark,
    Name,
    Names,
    Period,
    PeriodOrZero,
    Text,
    Texts,
    Upstream,
    at_most,
    command_prefix,
    distinct,
    hint,
    inside_repository,
    mcp_servers,
    one_of,
    version_one,
)
from flywheel.errors import FlywheelError

ADAPTERS = ("claude", "codex", "opencode", "pi", "command", "sim")
PERSONAS = ("correctness", "tests", "errors", "contract", "docs", "security", "cross-os")
GIT_WRITE_VERBS = (
    "commit", "push", "stash", "reset", "checkout", "rebase", "merge", "add", "rm", "mv",
    "restore", "update-index", "apply", "tag", "branch", "switch", "cherry-pick", "revert", "am",
    "worktree", "clean", "notes", "replace", "update-ref", "gc", "fetch", "pull",
)  # fmt: skip

_OBJECTIVES = ("cost_per_accepted", "accepted_rate", "gate_pass_rate", "clean_rate")
_PERMISSION_MODES = (
    "acceptEdits",
    "auto",
    "bypassPermissions",
    "default",
    "manual",
    "plan",
    "dontAsk",
)
_MINUTE = 60
_HOUR = 3600


class Section(Struct, frozen=True):
    """A JSON object of the config."""


class Fallback(Section, frozen=True):
    model: Annotated[Text, Mark.REQUIRED] = ""
    approved: bool = False


class Routing(Section, frozen=True):
    """With no candidates, the worker always uses its own model."""

    candidates: Annotated[Names, Mark.REQUIRED, distinct] = ()
    objective: Annotated[str, one_of(*_OBJECTIVES)] = "cost_per_accepted"
    explore: Annotated[Amount, at_most(1)] = 0.0
    min_attempts: CountOrDefault = 3
    seed: str = ""


class Worker(Section, frozen=True):
    name: Name = ""
    adapter: Annotated[str, Mark.REQUIRED, one_of(*ADAPTERS)] = ""
    model: Annotated[Text, Mark.REQUIRED] = ""
    variant: str = ""
    command: Annotated[tuple[str, ...], Mark.ARGV] = ()
    max_parallel: CountOrDefault = 1
    stall_timeout: CountOrDefault = 600
    fallbacks: Annotated[tuple[Fallback, ...], Mark.COMMAS] = ()
    routing: Routing = Routing()
    allowed_tools: Texts = ()
    disallowed_tools: Texts = ()
    mcp: Annotated[dict[str, Any], mcp_servers] = field(default_factory=dict)
    permission_mode: Annotated[str, one_of(*_PERMISSION_MODES)] = ""
    max_turns: Count = 0
    unit_cost_usd: Amount = 0.0
    allow_unknown_model: bool = False
    models_allowed: Names = ()

    def __post_init__(self) -> None:
        if self.adapter == "claude" and not self.permission_mode:
            force_setattr(self, "permission_mode", "acceptEdits")

    @property
    def permitted_tools(self) -> tuple[str, ...]:
        """claude's `--allowedTools`."""
        return self.allowed_tools or ("Bash",)

    @property
    def denied_tools(self) -> tuple[str, ...]:
        """claude's `--disallowedTools`, before `worker_policy.deny` is added."""
        return self.disallowed_tools or tuple(f"Bash(git {verb}:*)" for verb in GIT_WRITE_VERBS)


class Line(Section, frozen=True):
    name: Annotated[Text, Mark.REQUIRED] = ""
    worker: Annotated[Text, Mark.REQUIRED] = ""
    owns: Names = ()
    wip: Count = 0


class Host(Section, frozen=True):
    name: Name = ""
    ssh: str = ""
    dask: str = ""
    slots: Count = 0
    root: str = ""
    give_up_after: Period = Duration(10 * _MINUTE)


class Budget(Section, frozen=True):
    wave_cost_usd: Amount = 0.0
    wave_tokens: Count = 0


class Breaker(Section, frozen=True):
    errors: Count = 0
    cooldown: Period = Duration(10 * _MINUTE)


class Limits(Section, frozen=True):
    per_host: Count = 0
    rate_per_minute: Count = 0
    unit_cost_usd: Amount = 0.0
    budget: Budget = Budget()
    breaker: Breaker = Breaker()
    rate_limit_retries: Count = 3
    rate_limit_max_wait: Period = Duration(5 * _HOUR)
    rate_limit_pause_at: Annotated[float, Mark.ZERO_IS_DEFAULT, at_most(1)] = 0.95
    lost_after: Period = Duration(24 * _HOUR)
    quiet_wait: Period = Duration(30 * _MINUTE)
    shell_timeout: Period = Duration(_HOUR)
    checkpoint_every: PeriodOrZero = Duration(10 * _MINUTE)
    max_turns: CountOrDefault = 200
    provider_error_retries: Count = 1
    attempt_timeout: Period = Duration(4 * _HOUR)
    gate_timeout: Period = Duration(_HOUR)
    start_timeout: Period = Duration(_MINUTE)
    linger: PeriodOrZero = Duration(10)
    run_file_bytes: CountOrDefault = 2 << 30
    min_free_bytes: Count = 512 << 20


class Feedback(Section, frozen=True):
    upstream: Upstream = ""
    submit: Annotated[str, one_of("ask", "never")] = "ask"


class Lease(Section, frozen=True):
    renew_interval: Annotated[Period, Mark.REQUIRED] = Duration(15)
    ttl: Annotated[Period, Mark.REQUIRED] = Duration(45)


class Controller(Section, frozen=True):
    interval: Period = Duration(10)
    lock_ttl: Period = Duration(30)
    intent_timeout: Period = Duration(2 * _MINUTE)
    auto_resume: bool = True
    auto_freeze: bool = True
    notify: str = ""
    health_stale: Period = Duration(0)  # zero: twice the interval between health records


class Baseline(Section, frozen=True):
    model: str = ""
    input_per_mtok: Amount = 0.0
    output_per_mtok: Amount = 0.0
    cache_read_per_mtok: Amount = 0.0
    cache_write_per_mtok: Amount = 0.0


class Audit(Section, frozen=True):
    first_article: bool = False


class Log(Section, frozen=True):
    shards: bool = False


class Role(Section, frozen=True):
    adapter: Annotated[str, one_of(*ADAPTERS, "cli")] = ""
    model: str = ""
    session: str = ""
    independence: Annotated[str, one_of("session")] = ""


class Staffing(Section, frozen=True):
    lead: Role = Role()
    inspector: Role = Role()
    auditor: Role = Role()
    reviewer: Role = Role()


class PanelMember(Section, frozen=True):
    persona: Annotated[str, Mark.REQUIRED, one_of(*PERSONAS)] = ""
    adapter: Annotated[str, one_of(*ADAPTERS)] = ""
    model: str = ""
    worker: str = ""


class Review(Section, frozen=True):
    panel: Annotated[tuple[PanelMember, ...], Mark.COMMAS] = tuple(map(PanelMember, PERSONAS[:5]))
    required: bool = False
    group_gates: Texts = ()
    allowed_tools: Texts = ()
    panel_min_lines: Count = 0


class Worktree(Section, frozen=True):
    setup: str = ""
    setup_timeout: Period = Duration(10 * _MINUTE)
    strict_links: bool = False
    carry: Annotated[tuple[Annotated[Text, inside_repository], ...], Mark.COMMAS] = ()
    root: str = ""


class Lint(Section, frozen=True):
    full_suite: str = ""
    importers: bool = True
    kinds: Names = ("feature", "fix", "refactor", "test", "docs", "chore", "perf")
    test_runners: Names = ()
    gate_commands: Names = ()
    full_suite_required: bool = False
    full_suite_paths: dict[str, Text] = field(default_factory=dict)
    required_gates: dict[str, Texts] = field(default_factory=dict)
    owns_companions: dict[str, Texts] = field(default_factory=dict)
    red_first: bool = True


class Integration(Section, frozen=True):
    branch: Branch = ""

    @property
    def names(self) -> tuple[str, ...]:
        """What the branch may be called, the likeliest first."""
        return (self.branch,) if self.branch else ("main", "master")


class Factory(Section, frozen=True):
    skin: Annotated[str, one_of("dark", "light", "none")] = "dark"


class Ship(Section, frozen=True):
    signature: bool = True
    required_checks: Texts = ()
    draft: bool = True


class WorkerPolicy(Section, frozen=True):
    deny: tuple[Annotated[Text, command_prefix], ...] = ()


class LeadBuilt(Section, frozen=True):
    max_changed_lines: Count = 10


class Skills(Section, frozen=True):
    require_loaded: bool = True


class Gates(Section, frozen=True):
    env_allow: Annotated[Texts | None, Mark.COMMAS] = None  # None inherits all, () nothing


class Config(Section, frozen=True):
    """The settings in force. `Config()` is what a missing file means."""

    version: Annotated[int, Mark.REQUIRED, version_one] = 1
    workers: Annotated[tuple[Worker, ...], Mark.REQUIRED] = (
        Worker(name="default", adapter="claude", model="default", max_parallel=4),
    )
    lines: tuple[Line, ...] = ()
    hosts: tuple[Host, ...] = ()
    limits: Limits = Limits()
    feedback: Feedback = Feedback()
    lease: Lease = Lease()
    controller: Controller = Controller()
    baseline: Baseline = Baseline()
    audit: Audit = Audit()
    log: Log = Log()
    staffing: Staffing = Staffing()
    review: Review = Review()
    worktree: Worktree = Worktree()
    lint: Lint = Lint()
    integration: Integration = Integration()
    factory: Factory = Factory()
    ship: Ship = Ship()
    worker_policy: WorkerPolicy = WorkerPolicy()
    lead_built: LeadBuilt = LeadBuilt()
    skills: Skills = Skills()
    gates: Gates = Gates()

    def worker(self, name: str = "") -> Worker:
        """The worker called `name`, or the first. Raises FlywheelError if there is no such."""
        for worker in self.workers:
            if name in ("", worker.name):
                return worker
        raise FlywheelError(
            f'the config has no worker named "{name}"',
            fix=hint(name, (worker.name for worker in self.workers)),
        )

    def unit_cost_cap(self, worker: Worker) -> float:
        """The dollars that one unit may cost on `worker`; 0 is no cap."""
        return worker.unit_cost_usd or self.limits.unit_cost_usd

    def max_turns(self, worker: Worker) -> int:
        return worker.max_turns or self.limits.max_turns
