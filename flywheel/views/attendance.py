"""Whether a running flywheel has a unit in hand. No event says that one has died."""

import os
from contextlib import suppress

from flywheel.ledger import State
from flywheel.paths import Paths

UNATTENDED = "no flywheel is following it"
TO_ADOPT = "flywheel recover --apply"


def is_attended(paths: Paths, task: str) -> bool:
    from flywheel.runtime import Claims

    with suppress(OSError):  # a ledger that we may only read
        return Claims.at(paths.locks / "@claims").is_taken(f"unit {task}")
    return False


def unattended(paths: Paths, state: State) -> list[str]:
    """The units whose attempts were started here by a flywheel that has died."""
    return [
        unit.id
        for unit in state.open_units()
        if unit.in_flight
        and os.path.exists(paths.run(unit.id, unit.current, ".json"))
        and not is_attended(paths, unit.id)
    ]
