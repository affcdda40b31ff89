"""`flywheel stats`: rates and times, from the histories of all units."""

from flywheel.views.stats._figures import Stats, stats
from flywheel.views.stats._text import stats_lines

__all__ = ["Stats", "stats", "stats_lines"]
