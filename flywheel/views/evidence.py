"""Excerpts of the files that a unit's events name."""

import os

from flywheel.factory import excerpts
from flywheel.masking import Mask
from flywheel.paths import Paths


class Evidence:
    """A ledger may come from anywhere, so it gets to show only files of the factory's own."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._home = paths.home.resolve()
        self._mask = Mask()

    def start_of(self, name: str) -> str:
        return excerpts.head(self._paths.root / name) if self._is_ours(name) else ""

    def end_of(self, name: str, lines: int = 20) -> str:
        return (
            self._mask(excerpts.tail(self._paths.root / name, lines)) if self._is_ours(name) else ""
        )

    def _is_ours(self, name: str) -> bool:
        path = self._paths.root / name
        is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
        return is_readable and path.resolve().is_relative_to(self._home)
