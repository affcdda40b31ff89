"""Run many coding agents at once, and land only the work that passes your gates."""

from flywheel._version import __version__

__all__ = ["__version__"]
