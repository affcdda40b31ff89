"""Whatever the live rules accept, `verify` accepts."""

import json
import os
import random

import pytest

from flywheel.ledger import KINDS
from tests.project import write

TASKS = ("a", "b")
SEEDS = int(os.environ.get("LEAD_SEEDS", "5"))  # raise it to search harder
# A refused dispatch is recorded, and so is what the merge queue found before it gave up.
# An audit of several units goes on past one that is refused.
MAY_WRITE_AND_FAIL = {"run", "--merge", "--wave"}
LEARNING = "--severity P2 --title T --observed O --evidence E --ask A".split()


class CarelessLead:
    """Mostly does the next sensible thing, so as to get far, and otherwise anything at all."""

    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.pick = self.random.choice

    def next_command(self):
        task = self.pick(TASKS)
        unit = self.project.state.unit(task)
        sensible = {
            None: [self.plan],
            "planned": [self.run],
            "finished": [self.validate, self.inspect],
            "passed": [self.land],
            "needs-correction": [self.run],
        }.get(unit and unit.status, [self.plan])
        anything = [self.plan, self.run, self.validate, self.inspect, self.land, self.attest]
        anything += [self.log, self.log, self.meddle, self.meddle, self.aside, self.aside]
        return self.pick(self.pick([sensible, anything]))(task)

    def session(self, task):
        unit = self.project.state.unit(task)
        return self.pick(["lead", "lead", "lead", (unit and unit.session) or "other"])

    def brief(self, task):
        path = self.pick([f"{task}.txt"] * 5 + ["stray.txt"])
        return self.project.brief(
            task,
            *([write(path, f"{self.random.random()}\n")] for _ in range(3)),
            owns=self.pick([f"{task}.txt (new)"] * 3 + ["a.txt (new), b.txt (new)", "none"]),
            gate=self.pick(["true", "true", "test -f README.md", ["true", "false"]]),
            header=self.pick(["", "", "live-gate: test -d ."]),
        )

    def plan(self, task):
        log = ["log", "--task", task, "--note", "why", "--kind"]
        how = self.pick([["plan"], [*log, "planned", "--brief"], [*log, "amended", "--brief"]])
        return [*how, self.brief(task)]

    def run(self, task):
        delta = self.project.scratch / "delta.txt"
        delta.write_text(self.pick(["", "gate: test -d .\n", "owns: stray.txt\n"]) + "\nAgain.\n")
        flags = [[], ["--worktree"], ["--worktree"], ["--delta", delta], ["--land"]]
        return ["run", task, *self.pick([*flags, ["--resume", "--delta", delta]])]

    def validate(self, task):
        return ["validate", task, *self.pick([[], ["--live"], ["--live"]])]

    def inspect(self, task):
        verdict = self.pick(["pass"] * 6 + ["rework", "scrap", "escalate"])
        commit = self.pick([[], [], [], ["--commit", "HEAD"]])
        return ["inspect", task, "--verdict", verdict, "--session", self.session(task), *commit]

    def attest(self, task):
        self.commit(f"{task}.txt")
        who = self.session(task)
        return ["attest", task, "--commit", "HEAD", "--evidence", "ci/1", "--session", who]

    def land(self, task):
        how = self.pick(["merge", "merge", "commit", "commit", "exception", "correct"])
        head = how == "merge" or self.commit(f"{task}.txt")
        flags = {
            "merge": ["--merge"],
            "commit": ["--commit", head],
            "exception": ["--commit", head, "--exception", "checked by eye"],
            "correct": ["--correct", head, "--reason", "wrong commit"],
        }[how]
        allowed = [] if how == "correct" else ["--allow-untriaged", "seen"]
        return ["land", task, *flags, *allowed, "--session", self.session(task)]

    def log(self, task):
        reading = next(reversed(self.project.events("owns_checked", task)), None)
        likely = "inspected dispatched started report withdrawn amended lost reviewed".split()
        event = {"task": task, "kind": self.pick(self.pick([likely, likely, sorted(KINDS)]))}
        optional = {
            "session": self.session(task),
            "attempt": self.pick(["r1", "c1", "r2"]),
            "verdict": self.pick(["pass", "pass", "rework"]),
            "persona": self.pick(["lead", "lead", "supervisor"]),
            "tree": reading.tree if reading else "0" * 40,
            "note": "why",
        }
        event |= {key: value for key, value in optional.items() if self.random.random() < 0.8}
        event |= self.pick([{}, {}, {}, {"sha256": "0" * 64}, {"ts": "2001-01-01T00:00:00Z"}])
        batch = self.project.scratch / "batch.jsonl"
        batch.write_text(json.dumps(event))
        return ["log", "--json", batch]

    def meddle(self, task):
        """Change a file, a brief or the objects behind flywheel's back, and then judge."""
        unit = self.project.state.unit(task)
        tree = self.project.tree(task) if unit else self.project.root
        self.pick(
            [
                lambda: self.project.write({tree / f"{task}.txt": str(self.random.random())}),
                lambda: self.project.write({tree / "stray.txt": str(self.random.random())}),
                lambda: self.commit("README.md"),
                lambda: self.brief(task),
                lambda: self.project.git("prune"),
            ]
        )()
        return self.inspect(task)

    def aside(self, task):
        return self.pick(
            [
                ["claim-edit", "--paths", "stray.txt", "--session", self.session(task)],
                ["rebase", task],
                ["note", "a thought", "--task", task, "--session", self.session(task)],
                ["goal", "add", "g", "--title", "Both", "--require", task],
                ["staff", "--role", "lead", "--session", self.session(task)],
                ["claim", task, "--session", self.session(task)],
                ["lint", self.brief(task), "--probe", "--task", task],
                ["checkpoint", "restore", task],
                ["audit", self.pick([task, "--wave"]), "--session", self.pick(["qa", "lead"])],
                ["feedback", "add", "--task", task, *LEARNING, "--signals", "no-plan"],
                ["feedback", "dismiss", "L-01", "--reason", "mended"],
                ["log", "--shard"],
                ["log", "--task", task, "--kind", "withdrawn", "--note", "why"],
                ["config", "set", "limits.gate_timeout", "1m"],
            ]
        )

    def commit(self, name):
        self.project.commit({name: str(self.random.random())})
        return self.project.git("rev-parse", "HEAD")


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, SEEDS))]
)
def test_verify_passes_after_any_commands_and_a_refusal_writes_nothing(project, seed):
    lead, codes = CarelessLead(project, seed), set()
    for _ in range(40):
        command = lead.next_command()
        before = project.events()
        result = project.run(*command, code=None)
        print(result.code, *command, result.err)
        codes.add(result.code)
        if result.code in (2, 6) and MAY_WRITE_AND_FAIL.isdisjoint(command):
            assert project.events() == before
        project.verify()
    assert {0, 6} <= codes
