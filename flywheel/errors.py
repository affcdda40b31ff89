"""Every way flywheel says no, and the exit code of each."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    ERROR = 1
    USAGE = 2
    SILENT = 3
    UNCLEAN = 4
    GATES = 5
    REFUSED = 6
    STALLED = 7
    INCONCLUSIVE = 8


class FlywheelError(Exception):
    """Something went wrong that the user can put right; `fix` says how."""

    exit_code: int = Exit.ERROR

    def __init__(self, problem: str, *, fix: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}\n  fix: {self.fix}" if self.fix else self.problem


class UsageError(FlywheelError):
    """The arguments make no sense together."""

    exit_code = Exit.USAGE


class Refusal(FlywheelError):
    """A rule of the protocol forbids the action, which was not taken."""

    exit_code = Exit.REFUSED

    def __init__(self, rule: str, problem: str, *, fix: str) -> None:
        super().__init__(problem, fix=fix)
        self.rule = rule

    def __str__(self) -> str:
        return f"refused (rule {self.rule}): {super().__str__()}"


class Inconclusive(FlywheelError):
    """The evidence that would decide the question is out of reach."""

    exit_code = Exit.INCONCLUSIVE
