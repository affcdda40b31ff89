"""`pytest | tail` exits 0 whatever pytest does. A gate must not pass that way."""

import re
from pathlib import Path

from flywheel.factory.excerpts import tail

_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_ASSERTION = re.compile(r"\|\s*grep\s+(-\w+\s+)*-\w*q[^|]*$")
_MASKED = "flywheel: a stage of the pipeline failed; if that is expected, write (STAGE || true)"
# Unlike `pipefail`, this forgives SIGPIPE (141), and leaves pipelines in conditions alone.
_WATCH = (
    """[ "$BASH" ] && trap 'set -- $? "${PIPESTATUS[@]}"; if [ "$1${!#}" = 00 ]; then"""
    f""" for rc; do case $rc in 0|141) ;; FAILURES) echo; echo "{_MASKED}"; exit $rc;;"""
    """ esac; done; fi' EXIT; """
)


def watched(command: str) -> str:
    """`command`, made to fail if its last pipeline hides a failure.

    `tool --bad | grep -q usage` expects its failure, but not that the tool cannot be run.
    """
    if not _PIPE.search(command):
        return command
    return _WATCH.replace("FAILURES", "126|127" if _ASSERTION.search(command) else "*") + command


def masked_failure(log: Path) -> str:
    """The note for a reading that failed only because it was `watched`, else ""."""
    return _MASKED.removeprefix("flywheel: ") if tail(log, 1) == _MASKED else ""
