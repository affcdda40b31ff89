"""Fuzz the parsers with atheris: `python -m tests.fuzz TARGET [libFuzzer's flags]`.

The corpus grows in .cache/fuzz/TARGET, and an input that breaks a check is left beside it.
"""

import hashlib
import json
import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["flywheel"]):
    from tests.fuzz.targets import TARGETS

ODD_VALUES = [None, True, -1, 0.5, 1e308, 2**63, 2**80, "", "\0", "\ud83d", "-x", "../" * 9, [], {}]
ODD_WORDS = ["9" * 5000, "[" * 2000, "x" * 300, "²", "\0", "\r", "\u2028", "\u0130", "0000", "**/"]


def mutate(data, max_size, seed):
    """Changed bytes seldom leave JSON or a long line, so some changes know about those."""
    chance = random.Random(seed)
    lines = data.split(b"\n")
    at = chance.randrange(len(lines))
    match chance.randrange(6):
        case 0:
            lines.insert(chance.randrange(len(lines)), lines[at])
        case 1:
            cut, word = chance.randint(0, len(lines[at])), chance.choice(ODD_WORDS).encode()
            lines[at] = lines[at][:cut] + word + lines[at][cut + chance.choice((0, 1, 99)) :]
        case 2 | 3:
            try:
                lines[at] = json.dumps(with_odd_value(json.loads(lines[at]), chance)).encode()
            except (ValueError, RecursionError):
                lines[at] = atheris.Mutate(lines[at], len(lines[at]) + 16)
        case _:
            return atheris.Mutate(data, max_size)
    return b"\n".join(lines)[:max_size]


def with_odd_value(value, chance):
    if not (value and isinstance(value, dict | list)) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES + ODD_WORDS)
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = with_odd_value(value[key], chance)
    return value


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"name a target: {' '.join(TARGETS)}")
    program, name, *flags = sys.argv
    corpus = Path(".cache/fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in TARGETS[name].seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    limits = ["-max_len=32768", "-timeout=10", "-rss_limit_mb=1024", "-max_total_time=60"]
    argv = [program, f"-artifact_prefix={corpus}-", *limits, *flags, str(corpus)]
    atheris.Setup(argv, TARGETS[name].check, custom_mutator=mutate)
    atheris.Fuzz()


main()
