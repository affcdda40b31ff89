"""Run when a Dask worker has ended, to end its jobs: their units are about to start elsewhere."""

import sys

import anyio

from flywheel.runtime._tether import end_jobs_tethered_to

if __name__ == "__main__":
    anyio.run(end_jobs_tethered_to, sys.argv[1])
