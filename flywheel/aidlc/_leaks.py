"""Text that does not belong in a committed file."""

import re
from collections.abc import Iterator

from flywheel.aidlc._findings import Finding, numbered
from flywheel.aidlc._trails import Trail
from flywheel.masking import MASK, SHAPES

HOME = re.compile(r"/(?<![\w.>~-]/)(?:home|Users)/[^/\s\"']+")

_ASSIGNED = (
    r"=(?i:(?<=password=)|(?<=secret=)|(?<=token=)|(?<=api_key=)|(?<=access_key=))[\"']?[\w/+-]{8}"
)
# Searched one by one: each starts with a literal, which is many times faster than their union.
_LEAKS = {
    "home-path": ("a home directory", (HOME.pattern, r"\\Users\\+\w")),
    "secret": ("what looks like a secret", (*SHAPES, _ASSIGNED)),
}


def leaks(trail: Trail) -> Iterator[Finding]:
    """The finding says where, and does not repeat the text."""
    for shard in trail.shards:
        for rule, (what, patterns) in _LEAKS.items():
            matches = (m for pattern in patterns for m in re.finditer(pattern, shard.text, re.A))
            offsets = sorted(match.start() for match in matches if MASK not in match[0])
            if lines := set(numbered(shard.text, offsets)):
                message = f"{shard.path.name} shows {what}"
                yield Finding("warning", rule, message, str(shard.path), min(lines), len(lines))
