"""Made-up ledgers for the views: a night's work of any size, and every kind of trouble."""

import heapq
import json
import random
from functools import partial
from hashlib import sha1, sha256

from flywheel.ledger import SECOND, Event, Header, Health, Tokens, WaveRecord, encode, format_ts

EVENING = 1_790_000_000  # seconds
ANDON = (
    "suspended cut-off failed failed-dirty no-writes blocked abandoned-job rate-limited stacked"
    " review-open needs-owner group-open STALE gates-failed outside-owns conflict refused held"
    " needs-correction lost"
).split()
HOSTILE = '[/nothing] [bold red]x[/] \x1b[2J\x1b]0;t\x07 宽 "><script>document.title = 1</script>'
MODELS = {"sonnet": "claude", "opus": "claude", "gpt-5-codex": "codex"}


def write_ledger(home, timed):
    """Append (seconds after `EVENING`, event) pairs in the order of their times."""
    path = home / "events.jsonl"
    lines = path.read_bytes().splitlines() if path.exists() else []
    prev = sha256(lines[-1]).hexdigest() if lines else ""
    with path.open("ab") as file:
        for at, event in sorted(timed, key=lambda pair: pair[0]):
            line = encode(event, ts=format_ts(int((EVENING + at) * SECOND)), prev=prev)
            file.write(line + b"\n")
            prev = sha256(line).hexdigest()


class Life:
    """One unit's events, on a clock of its own."""

    def __init__(self, task, *, needs=(), model="sonnet", at=0):
        self.task, self.model, self.now, self.attempts, self.events = task, model, 0, 0, []
        self.file, self.tree = f"src/{task}.py", sha1(task.encode()).hexdigest()
        self.header = Header(owns=(self.file,), needs=needs, gates=("make test",))
        brief = f".flywheel/briefs/{task}.txt"
        self.add("planned", brief=brief, owns=(self.file,), needs=needs, header=self.header)
        self.now = at

    def add(self, kind, after=1, **keys):
        self.now += after
        self.events.append((self.now, Event(**{"task": self.task, "kind": kind} | keys)))
        return self

    def start(self):
        self.attempts += 1
        self.attempt = "r1" if self.attempts == 1 else f"c{self.attempts - 1}"
        at = partial(self.add, attempt=self.attempt, model=self.model)
        at("dispatched", adapter=MODELS.get(self.model, "claude"), header=self.header)
        return at("started", session=f"session-{self.task}")

    def run(self, took=300, reason="stop", **keys):
        tokens = Tokens(took * 9, took * 6, 0, took * 400)
        keys = {"wrote": (self.file,), "cost": took / 900, "steps": took // 20} | keys
        keys |= {"attempt": self.start().attempt, "model": self.model, "tokens": tokens}
        return self.add("finished", took, reason=reason, session=f"session-{self.task}", **keys)

    def measure(self, rc=0, took=40, **keys):
        on = partial(self.add, attempt=self.attempt, tree=self.tree)
        on("validated", took + 1, gate="1", command="make test", rc=rc, duration_ms=took * 1000)
        return on("owns_checked", **keys)

    def review(self, dimension, path="", title="The last page is skipped"):
        by = {"session": "critic", "adapter": "claude", "model": "opus", "tree": self.tree}
        if path:
            name = f"{self.task}-r1-{dimension}-1"
            self.add("review_finding", finding=name, severity="major", path=path, title=title)
        verdict = "correct" if path else "pass"
        return self.add("reviewed", 30, verdict=verdict, category=dimension, cost=0.05, **by)

    def land(self, queued=60):
        self.add("inspected", verdict="pass", session="lead", tree=self.tree)
        return self.add("landed", queued, commit=self.tree)


def troubled():
    """A ledger with every state of `ANDON` in it. Most units are named after theirs."""
    lives = [
        Life("cut-off").run(reason="length", wrote=()),
        Life("failed").run(reason="error", wrote=(), note="API error 500"),
        Life("failed-dirty").run(reason="error", note="API error 500"),
        Life("no-writes").run(wrote=()),
        Life("blocked").add("blocked", reason="waiting for a decision on the schema"),
        Life("abandoned-job").run(reason="abandoned-job"),
        Life("rate-limited", model="haiku").run(
            reason="rate-limited", reset_at=format_ts((EVENING + 7200) * SECOND)
        ),
        Life("stacked").run().measure(note="base 1a2b3c4 (unit a) was squash-merged as 5d6e7f8"),
        Life("review-open").run().measure().review("tests").review("errors", "src/review-open.py"),
        Life("needs-owner").run().measure().review("correctness", "src/other.py"),
        Life("gates-failed").run().measure(rc=1),
        Life("outside-owns").run().measure(outside=("setup.py",)),
        Life("conflict").run().add("rebased", cause="merge", paths=("a.py",), note="in a.py"),
        Life("refused").add("dispatch_refused", rule="budget", note="$50.00 of $50.00 spent"),
        Life("needs-correction").run().add("inspected", verdict="rework", note="Name it better"),
        Life("lost").start().add("lost", attempt="r1", reason="lease expired"),
        Life("held"),
    ]
    health = Health(
        running=0, stalled=0, rate_limited=0, finished=0, andon=0, controller_generation=1,
        stale_after="10m",
    )  # fmt: skip
    wave = WaveRecord(id="w", units=("held",), jobs=1, failed={"held": "it raised git-write"})
    group = partial(Event, task="group:api", persona="reviewer:integration", session="critic")
    finding = {"finding": "api-r1-1", "severity": "major", "reason": "group:api"}
    floor = [
        group(kind="review_finding", title="The two disagree on paging", **finding),
        group(kind="group_reviewed", verdict="correct", adapter="claude", note="members lost,held"),
        Event(kind="note", note="wave w ended", wave=wave),
        Event(kind="health", health=health),
        Event(kind="suspended", session="lead", note="the release freeze"),
    ]
    return [*(pair for life in lives for pair in life.events), *enumerate(floor, 900)]


def night(units, *, jobs=12):
    """`units` units that `jobs` agents work through. The last few are still under way."""
    chance = random.Random(1)
    free, landed, events = [2.0] * jobs, {}, []
    for number in range(units):
        task = f"{chance.choice(['api', 'auth', 'billing', 'search', 'docs'])}-{number:03}"
        recent = [name for name, _ in zip(reversed(landed), range(30), strict=False)]
        needs = tuple(chance.sample(recent, min(chance.choice([0] * 5 + [1, 1, 2]), len(recent))))
        at = max([heapq.heappop(free), *(landed[need] for need in needs)])
        life = Life(task, needs=needs, model=chance.choice(["sonnet", *MODELS]), at=at)
        if number >= units * 0.96:
            if number < units * 0.98:
                life.start()
        else:
            if chance.random() < 0.04:
                reset = format_ts(int(EVENING + at + 1900) * SECOND)
                life.run(100, "rate-limited", reset_at=reset).now += 1800
            if chance.random() < 0.2:
                life.run(chance.randint(120, 700)).measure(rc=1)
            life.run(chance.randint(120, 900)).measure(took=chance.randint(30, 120))
            landed[task] = life.land(chance.randint(40, 200)).now
        heapq.heappush(free, life.now)
        events += life.events
    return events


def hostile(home):
    """One unit with `HOSTILE` wherever a person or an agent can write, and an unknown kind."""
    life = Life("evil").run(note=HOSTILE)
    life.add("worker_plan", path=".flywheel/runs/evil.txt").add("from_the_future", note=HOSTILE)
    life.add("validated", command=HOSTILE, rc=1, path=".flywheel/runs/evil.txt")
    life.review("tests", "src/evil.py", HOSTILE)
    write_ledger(home, [*life.events, *Life("next", needs=("evil", "unknown")).events])
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": HOSTILE}]}}
    (home / "runs").mkdir(exist_ok=True)
    (home / "runs/evil.r1.jsonl").write_text(json.dumps(said) + "\n")
    (home / "runs/evil.txt").write_text(HOSTILE)
    (home / "briefs/evil.txt").write_text(f"# TASK: {HOSTILE}")
