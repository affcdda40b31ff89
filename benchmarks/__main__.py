import argparse
import importlib
import pkgutil
import sys

import benchmarks
from benchmarks._harness import Failed, compare


def main() -> int:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [module.name for module in modules if not module.name.startswith("_")]
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender (default 3)")
    args = parser.parse_args()
    if unknown := set(args.names) - set(known):
        parser.error(f"no benchmark named {', '.join(sorted(unknown))}; try {', '.join(known)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    status = 0
    for name in args.names or known:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"{name}: {module.__doc__.splitlines()[0]}", flush=True)
        try:
            compare(module.contenders(), rounds=args.rounds)
        except Failed as failure:
            print(failure, file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
