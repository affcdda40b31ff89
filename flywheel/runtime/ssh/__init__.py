"""A machine reached over SSH; docs/hosts.md says what it needs.

A call is one round trip to one of at most 16 shells that stay open (two, if it carries more than
8 KiB of input). One look serves all jobs: every 1/64 s at first (1/4 s for an agent), and every 2 s
once they have been quiet for 8 s.
"""

from flywheel.runtime.ssh._group import open_ssh

__all__ = ["open_ssh"]
