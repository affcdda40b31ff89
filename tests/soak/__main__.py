"""Run rounds of misbehaving agents, kills, cut connections and full disks for a given time."""

import argparse
import itertools
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.soak.round import SETTINGS, play


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="begin no round after this")
    parser.add_argument("--seed", type=int, default=1, help="of the first round; then counts up")
    parser.add_argument("--units", type=int, default=30, help="in each round")
    parser.add_argument("--at-once", type=int, default=3, help="rounds")
    parser.add_argument("--setting", choices=sorted(set(SETTINGS)), help="default: by seed")
    args = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="flywheel-soak-")).resolve()
    seeds, deadline = itertools.count(args.seed), time.monotonic() + args.minutes * 60

    def begin_no_more(*_):
        nonlocal deadline
        deadline = 0
        print("finishing the rounds under way", file=sys.stderr)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, begin_no_more)

    def play_rounds(_):
        totals = Counter()
        while not totals or time.monotonic() < deadline:
            seed = next(seeds)
            totals += _report(seed, folder / str(seed), args)
        return totals

    with ThreadPoolExecutor(args.at_once) as pool:
        totals = sum(pool.map(play_rounds, range(args.at_once)), Counter())
    failures = totals.pop("failures", 0)
    print(f"seeds {args.seed} to {next(seeds) - 1}: {_listed(totals)}; {failures} rounds failed")
    if not failures:
        folder.rmdir()
    return bool(failures)


def _report(seed, folder, args):
    result = play(folder, seed, args.units, args.setting)
    lines = [f"seed {seed} ({result['setting']}): {_listed(result['counts'])}"]
    for check, complaints in result["complaints"].items():
        lines += [f"  FAILED {check}: {complaint}" for complaint in complaints[:5]]
    if result["complaints"]:
        lines.append(f"  kept in {folder}")
    else:
        shutil.rmtree(folder)
    print("\n".join(lines), flush=True)
    return Counter(result["counts"], rounds=1, failures=bool(result["complaints"]))


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


sys.exit(main())
