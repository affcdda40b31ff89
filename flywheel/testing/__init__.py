"""A scripted agent, for trying and testing flywheel with no account and no network.

`flywheel.testing.agent` lists the steps that a script can hold.
"""

from flywheel.testing._scripted import Call, ScriptedAgent, Step

__all__ = ["Call", "ScriptedAgent", "Step"]
