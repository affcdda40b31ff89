"""Trying and testing briefs, adapters and flywheel itself, with no account and no network.

`flywheel.testing.agent` lists the steps that a script can hold. docs/library.md has examples.
"""

from flywheel.testing._recordings import check_recording
from flywheel.testing._rehearsal import Rehearsal, rehearse
from flywheel.testing._scripted import Call, ScriptedAgent, Step

__all__ = ["Call", "Rehearsal", "ScriptedAgent", "Step", "check_recording", "rehearse"]
