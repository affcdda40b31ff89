"""What an agent's output can say, in words that fit every agent."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from flywheel.ledger import Tokens
from flywheel.streams._attempt import Context

Effect = Literal["read", "write", "shell", "other"]


class Observation(Struct, frozen=True, gc=False):
    pass


class Started(Observation, frozen=True):
    """The agent is at work, or at work again: any earlier `Result` was not its last."""

    session: str
    workdir: str = ""


class Step(Observation, frozen=True):
    """One more reply from the main model, with its reasoning tokens if they are known."""

    reasoning: int = 0


class Text(Observation, frozen=True):
    """The main model spoke. An aside may hold the plan, but is never the report."""

    text: str
    aside: bool = False


class Call(Observation, frozen=True):
    """A tool call began. With no `id` no `CallEnded` can follow, and it is taken to have worked."""

    id: str
    tool: str
    effect: Effect = "other"
    target: str = ""  # the command of a shell call, otherwise a path


class CallEnded(Observation, frozen=True):
    id: str
    failed: bool = False


class Denied(Observation, frozen=True):
    """A call was not allowed. If it is still open, its id alone will do."""

    call: Call
    live: bool = True  # False if told only in a closing summary


class JobStarted(Observation, frozen=True):
    """Work goes on in the background. Said again, it may add the call that began it."""

    id: str
    call: str = ""
    description: str = ""


class JobEnded(Observation, frozen=True):
    id: str
    abandoned: bool = False  # cut off, and not at the model's wish


class Spent(Observation, frozen=True):
    """Usage to add to the attempt's. Provisional figures stand only until firm ones come."""

    tokens: Tokens
    cost: float = 0
    provisional: bool = False


class Retrying(Observation, frozen=True):
    """The agent will try again after a wait, so any earlier `Result` was not its last."""

    seconds: float


class Limit(Observation, frozen=True):
    """The state of the rate-limit window that matters most."""

    window: str
    utilization: float
    resets_at: int  # nanoseconds since the epoch
    rejected: bool = False


class Result(Observation, frozen=True):
    """How the agent says it ended, as a `finished` reason. The last one counts."""

    reason: str
    message: str = ""
    headers: dict[str, str] = {}  # of the response that failed, by lower-case name, if told
    body: str = ""  # likewise


class Parser(ABC):
    """Reads one attempt's lines. It never raises, and its memory does not grow with the stream."""

    may_hide_a_call = False
    """A tool may be running that the stream has not told of."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @abstractmethod
    def read(self, line: bytes) -> Iterable[Observation]: ...

    def close(self, rc: int | None) -> Iterable[Observation]:
        """What only the end can tell, for an agent whose exit status is its result."""
        return ()
