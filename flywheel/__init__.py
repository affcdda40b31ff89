"""Run many coding agents at once, and land only the work that passes your gates.

    async with flywheel.open_factory(".") as factory:
        await flywheel.plan(factory, "briefs")
        tally = await flywheel.run_wave(factory, options=flywheel.Options(land=True))

It runs on asyncio and trio. docs/library.md is the manual.
"""

from flywheel._version import __version__

__all__ = [
    "End",
    "Event",
    "Factory",
    "FlywheelError",
    "Follower",
    "Options",
    "Planned",
    "Refusal",
    "State",
    "Tally",
    "Unit",
    "__version__",
    "follow",
    "listening",
    "open_factory",
    "plan",
    "plan_list",
    "replay",
    "run_wave",
]

# Every command imports this module, so it loads a name only when that is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from flywheel._library.following import Follower, follow
    from flywheel._library.recordings import replay
    from flywheel._library.verbs import plan, plan_list, run_wave
    from flywheel.diagnostics import listening
    from flywheel.errors import FlywheelError, Refusal
    from flywheel.factory.context import Factory, open_factory
    from flywheel.factory.plan import Planned
    from flywheel.factory.wave.options import Options, Tally
    from flywheel.ledger import Event, State, Unit
    from flywheel.protocol.steps import End
else:
    _HOMES = {
        "_library.following": ("Follower", "follow"),
        "_library.recordings": ("replay",),
        "_library.verbs": ("plan", "plan_list", "run_wave"),
        "diagnostics": ("listening",),
        "errors": ("FlywheelError", "Refusal"),
        "factory.context": ("Factory", "open_factory"),
        "factory.plan": ("Planned",),
        "factory.wave.options": ("Options", "Tally"),
        "ledger": ("Event", "State", "Unit"),
        "protocol.steps": ("End",),
    }

    def __getattr__(name):
        from importlib import import_module

        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"flywheel.{home}"), name)
        raise AttributeError(f"module 'flywheel' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
