"""Text that does not belong in a committed file."""

import re
from collections.abc import Iterator

from flywheel.aidlc._findings import Finding, numbered
from flywheel.aidlc._trails import Trail

HOME = re.compile(r"/(?<![\w.>~-]/)(?:home|Users)/[^/\s\"']+")

# Each pattern starts with a rare literal and looks behind for the rest, as a large shard is
# searched many times faster that way.
_SECRETS = {
    "an AWS access key": r"IA(?<=A[KS]IA)[0-9A-Z]{16}\b",
    "a GitHub token": r"_(?:(?<=gh[pousr]_)|(?<=github_pat_))\w{30}",
    "an API key": r"k(?<=\bsk)(?:-ant-|-proj-|_live_|-(?=\w{32}))[\w-]{16}",
    "a Slack token": r"xox[abeprs]-[\w-]{10}",
    "a Google API key": r"za(?<=AIza)[\w-]{35}",
    "a private key": r"Y(?<=PRIVATE KEY)-----",
    "a bearer token": r"Bearer (?=[\w.-]{0,99}\d)[\w.~+/-]{20}",
    "a password in a URL": r"//(?<=://)[^\s/:@]+:[^\s/@]+@",
    "a password or token": r"=(?i:(?<=password=)|(?<=secret=)|(?<=token=)|(?<=api_key=)"
    r"|(?<=access_key=))[\"']?[\w/+-]{8}",
}
_LEAKS = [
    ("home-path", "a home directory", HOME),
    ("home-path", "a home directory", re.compile(r"\\Users\\+\w")),
    *(("secret", what, re.compile(pattern)) for what, pattern in _SECRETS.items()),
]


def leaks(trail: Trail) -> Iterator[Finding]:
    """The finding says where, and does not repeat the text."""
    for shard in trail.shards:
        for rule, what, pattern in _LEAKS:
            offsets = (match.start() for match in pattern.finditer(shard.text))
            if lines := set(numbered(shard.text, offsets)):
                message = f"{shard.path.name} shows {what}"
                yield Finding("warning", rule, message, str(shard.path), min(lines), len(lines))
