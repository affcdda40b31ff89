"""What the supervisor knows of an attempt: how to start it, what it is, and how it ended."""

from typing import Any

from msgspec import Struct, field

from flywheel.ledger import Tokens
from flywheel.streams._prompts import WORKER_RULES


class Launch(Struct, frozen=True, kw_only=True):
    """What to ask of an agent. An adapter ignores what its agent has no use for."""

    task: str = ""
    attempt: str = ""
    workdir: str = ""
    model: str = "default"  # "default" leaves the choice to the agent
    variant: str = ""
    session: str = ""  # to resume
    permission_mode: str = "acceptEdits"
    max_turns: int = 200
    budget_usd: float = 0  # 0 is no cap
    allowed_tools: tuple[str, ...] = ()
    denied_tools: tuple[str, ...] = ()
    denied_commands: tuple[str, ...] = ()  # prefixes, as a worker would type them
    mcp: dict[str, Any] | None = None
    shell_timeout: float = 3600  # seconds
    rules: str = WORKER_RULES
    stem: str = ""  # side files are named by adding to this absolute path
    root: str = ""  # the main checkout
    recording: str = ""  # the absolute path of the stream that `sim` plays
    settings: tuple[bytes, ...] = ()  # the user's own, from the files that the adapter names

    @property
    def model_flag(self) -> tuple[str, ...]:
        return () if self.model in ("", "default") else ("--model", self.model)

    @property
    def shell_timeout_ms(self) -> str:
        return str(round(self.shell_timeout * 1000))

    @property
    def rules_preamble(self) -> str:
        """For an agent with no system prompt to add to. A resumed session has the rules."""
        return f"{self.rules}\n" if self.rules and not self.session else ""


class Command(Struct, frozen=True, kw_only=True):
    """How to start an agent. The prompt goes on stdin, after `preamble`."""

    args: tuple[str, ...] = ()  # without the program
    env: dict[str, str] = field(default_factory=dict)
    env_defaults: dict[str, str] = field(default_factory=dict)  # only where unset
    files: dict[str, str] = field(default_factory=dict)  # to write first; may hold secrets
    preamble: str = ""
    denied: tuple[str, ...] = ()  # the deny patterns in force, for `Context.denied`


class Context(Struct, frozen=True, kw_only=True):
    """All that reading a stream depends on, so that a second reading gives the same events."""

    task: str
    attempt: str
    adapter: str
    model: str = ""
    workdir: str = ""  # absolute, with links resolved; if empty, the stream's word is taken
    gates: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()  # deny patterns, to name in a denial
    session: str = ""  # being resumed
    checked_in: bool = False  # a plan was carried over
    spent_before: Tokens = Tokens()  # by the session, for agents that report running totals

    def run_path(self, suffix: str) -> str:
        """The root-relative path of one of this attempt's files."""
        return f".flywheel/runs/{self.task}.{self.attempt}.{suffix}"


class Ending(Struct, frozen=True, kw_only=True):
    """What the stream cannot say about its own end.

    `stopped` is the supervisor's reason for ending the agent, and overrules the stream: silent,
    stalled, capped, suspended, interrupted, timeout or flooded. The exception is "lingered": the
    agent had finished but not exited, so the stream decides and the exit status counts as 0.
    """

    rc: int | None
    now: int  # nanoseconds since the epoch
    stopped: str = ""
    note: str = ""
    stderr: str = ""  # its head
    changed: tuple[str, ...] = ()  # tree-relative paths changed since dispatch
    utc_offset: int | None = None  # seconds, of the agent's machine if that is another
