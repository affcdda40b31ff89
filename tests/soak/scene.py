"""A repository, and units whose agents misbehave."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from flywheel.testing import ScriptedAgent
from tests.project import Project

GATE = (
    "! grep -rqE '^(BROKEN|<<<<<<<|>>>>>>>)' --exclude-dir=.git --exclude-dir=.flywheel . "
    "&& [ $(ls | grep -c '[.]claim$') -le 1 ]"
)
"""The project gate. Two units that each make a claim are green apart, and red together."""

_ACT = Path(__file__).with_name("act.sh")
_RUN_FILE_BYTES = 200_000
_TURNS = 80  # more than any session gets


@dataclass(frozen=True)
class Role:
    weight: int
    first: str = ""  # deeds of act.sh, in the first turn only
    then: dict | None = None  # the scripted agent's step that follows them
    always: str = ""  # deeds of every turn


ROLES = {
    "works": Role(5),
    "dawdles": Role(3, then={"hang": 0.4}),
    "hangs": Role(1, then={"hang": 600}),
    "lingers": Role(1, then={"linger": 600}),
    "leaves a daemon": Role(2, then={"shell": "sleep 600 &"}),
    "floods": Role(2, then={"spawn": f"yes {'x' * 99} | head -c {2 * _RUN_FILE_BYTES}", "hang": 9}),
    "babbles": Role(1, then={"raw": '{"type": "assis\udcff\n\0\n[]\n'}),
    "exits": Role(2, "break", {"exit": 3}),
    "is killed": Role(2, "fail", {"shell": "kill -9 $PPID"}),
    "meets an outage": Role(2, then={"error": {"status": 500}}),
    "hits a limit": Role(1, then={"error": {"status": 429, "resets_in": 0}}),
    "strays": Role(3, "stray"),
    "fails its gate": Role(3, "fail"),
    "fails the project's": Role(3, "break"),
    "conflicts": Role(4, always="share"),
    "clashes": Role(3, always="claim"),
    "never mends": Role(1, always="break"),
    "always strays": Role(1, always="stray"),
}
_HOPELESS = ("never mends", "always strays")


class Scene:
    """The repository and its trees go on `disk`; all that watches them stays in `folder`."""

    def __init__(self, folder, disk):
        self.folder, self.disk = folder, disk
        self.witness = folder / "witness"
        self.witness.mkdir()
        self.roles = {}  # by task
        self.hopeless = set()  # the tasks that must not land
        self.project = project = Project.create(disk)
        project.agent = ScriptedAgent(folder / "agent")
        project.commit({"shared.txt": ""})
        self.limits = {
            "linger": "200ms",
            "run_file_bytes": _RUN_FILE_BYTES,
            "checkpoint_every": "1s",
            "min_free_bytes": 0,
        }
        project.configure(
            workers=[project.agent.worker(stall_timeout=2)],
            review={"group_gates": [GATE]},
            worktree={"root": str(disk / "trees")},
            integration={"branch": "main"},
            limits=self.limits,
        )

    def cast(self, chance, units):
        """Plan so many units, with roles and needs drawn by `chance`."""
        for name in chance.choices(list(ROLES), [r.weight for r in ROLES.values()], k=units):
            has_a_need = self.roles and chance.random() < 0.15
            self.add(name, chance.choice(list(self.roles)) if has_a_need else "none")
        self.plan()

    def add(self, name, need="none"):
        task, role = f"u{len(self.roles):02}", ROLES[name]
        self.roles[task] = name
        if name in _HOPELESS or need in self.hopeless:
            self.hopeless.add(task)
        act = shlex.join(["sh", str(_ACT), str(self.witness), task]) + f" $PPID {role.always}"
        first = [{"shell": f"{act} {role.first}"}, role.then or {}]
        self.project.brief(
            task,
            first,
            *[[{"shell": act}]] * _TURNS,
            # Only units that own everything run beside others that change the same file.
            owns="**" if role.always == "share" else f"{task}.*",
            gate=gate_of(task),
            needs=need,
        )

    def plan(self):
        self.project.run("plan", self.project.home / "briefs")

    def witnessed(self, name):
        path = self.witness / name
        return path.read_text().splitlines() if path.exists() else []


def gate_of(task):
    return f"grep -qx fine {task}.state && grep -qx end {task}.bulk"
