"""Commands under supervision, on a host. Output goes to files, so a command outlives flywheel."""

from flywheel.runtime._claims import Claims
from flywheel.runtime._commands import Ran, keep_log, run_command
from flywheel.runtime._hosts import (
    FULL_READ,
    Host,
    HostGone,
    HostGroup,
    Reply,
    Runner,
    Unreachable,
    open_group,
)
from flywheel.runtime._jobs import MARK, Environment, Job, Status
from flywheel.runtime._leases import Lease, Leases
from flywheel.runtime._local import LocalHost
from flywheel.runtime._supervisor import Limits, Stop, decided, reset, stop, supervise
from flywheel.runtime._tether import Tether, tethered

__all__ = [
    "FULL_READ",
    "MARK",
    "Claims",
    "Environment",
    "Host",
    "HostGone",
    "HostGroup",
    "Job",
    "Lease",
    "Leases",
    "Limits",
    "LocalHost",
    "Ran",
    "Reply",
    "Runner",
    "Status",
    "Stop",
    "Tether",
    "Unreachable",
    "decided",
    "keep_log",
    "open_group",
    "reset",
    "run_command",
    "stop",
    "supervise",
    "tethered",
]
