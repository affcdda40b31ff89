"""Run flywheel, and have it killed with SIGKILL at a chosen point.

    python killed.py POINT DELAY ARGS...

A step is anything that outlasts the process: starting a program, renaming or removing a file, and
syncing one. POINT is a step's number, or a pattern for its description. The kill comes just before
that step, or DELAY seconds later. Each step is described on stderr.
"""

import itertools
import os
import re
import signal
import sys
import threading

from flywheel.cli import main

_STEPS = {"subprocess.Popen": 1, "os.rename": 1, "os.remove": 0, "sync": 0}  # the telling argument


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def arm(point, delay):
    numbers, fsync = itertools.count(1), os.fsync

    def on_event(event, args):
        if event in _STEPS:
            number, step = next(numbers), f"{event} {args[_STEPS[event]]}"
            os.write(2, f"step {number}: {step}\n".encode())
            if number == int(point) if point.isdecimal() else re.search(point, step):
                threading.Timer(delay, die).start() if delay else die()

    def announced_fsync(fd):
        sys.audit("sync", fd)
        fsync(fd)

    os.fsync = announced_fsync
    sys.addaudithook(on_event)


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    arm(sys.argv[1], float(sys.argv[2]))
    sys.exit(main(sys.argv[3:]))
