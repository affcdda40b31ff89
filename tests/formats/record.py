"""Record the next folder of `fixtures/formats`, from commands that write every kind of event."""

import os
import shlex
import shutil
import threading
from pathlib import Path

from flywheel.ledger import KINDS
from flywheel.testing import agent
from tests.project import Project, write
from tests.reviewing import Reviewer, finding, reports
from tests.shipping.hub import SLUG, Hub

FORMATS = Path(__file__).parents[2] / "fixtures/formats"
SCRATCH = Path("/tmp/sample")  # the ledger names it, so it says nothing of whoever records
KEPT = ("config.json", "state.json", "briefs", "prompts", "events.jsonl", "events", "heads")
PLAN = {"say": "PLAN order: write"}


def commands(project, text):
    for line in text.strip().splitlines():
        project.run(*shlex.split(line))


def set_up(project):
    shutil.copy(agent.__file__, SCRATCH / "agent.py")
    reviewer = Reviewer(project, panel_min_lines=5, group_gates=["test -f README.md"])
    reviewer.will("correctness", reports(finding("reviewed.txt")))
    commands(
        project,
        """
        config set command 'python3 /tmp/sample/agent.py --state /tmp/sample/agent'
        config set routing '{"candidates": ["scripted", "spare"]}'
        config set worktree.root /tmp/sample/trees
        config set worktree.setup true
        config set limits.rate_limit_retries 0
        goal add v1 --title 'Première version' --accept true --require waved
        staff --role lead --session lead
        log --kind session_start --session lead
        log --kind session_command --session lead --note 'flywheel status'
        log --kind probed --model scripted --reason ok
        """,
    )


def land_units(project):
    header = "kind: fix\nexclusive: db\nlive-gate[quiet]: ls\nneeds-env: PATH\npreflight: true"
    project.unit("waved", [write("waved.txt", "")], [write("waved.txt")], gate="test -s waved.txt")
    answer = {"say": "FINDING reviewed-r1-correctness-1: fixed it"}
    project.unit("reviewed", [PLAN, write("reviewed.txt")], [answer], header=header)
    project.run("lint", project.brief("excepted"), "--probe", "--task", "excepted")
    project.unit("excepted", PLAN, *({"read": f"/usr/{name}"} for name in "abcde"))
    project.run("run", "excepted", "--base", "main", code=6)
    commands(
        project,
        """
        run reviewed --worktree
        run waved --land
        rebase reviewed
        review reviewed --agent --panel --fix --session lead
        validate reviewed --live
        inspect reviewed --verdict pass --session lead
        review --group tasks:reviewed --agent --session lead
        audit reviewed --session qa
        land reviewed --merge
        run excepted
        feedback add --task excepted --severity P2 --title Strayed --observed 'It read /usr' \
            --evidence r1 --ask 'Name the docs' --signals off-course
        feedback dismiss L-01 --reason mended
        claim-edit --paths README.md --session lead
        """,
    )
    for how in ("--exception seen --commit", "--reason mistaken --correct"):
        project.commit({"excepted.txt": how})
        commands(project, f"land excepted --session lead {how} {project.git('rev-parse', 'HEAD')}")


def leave_units_open(project):
    project.unit("cut-off", PLAN, write("cut-off.txt", "half\n"), {"error": {"status": 500}})
    project.run("run", "cut-off", "--worktree", code=4)
    for task in ("scrapped", "withdrawn", "lost"):
        project.unit(task)
    project.unit("blocked", needs="scrapped")
    project.brief("lost", owns="lost.txt (new), docs/ (new), !docs/api/")
    commands(
        project,
        """
        log --task lost --kind amended --brief .flywheel/briefs/lost.txt --note wider
        log --task lost --kind dispatched --attempt r1
        log --task withdrawn --kind withdrawn --note 'not wanted'
        inspect scrapped --verdict scrap --session lead
        config set limits.lost_after 1ms
        recover --apply
        controller --once
        suspend --session lead --reason lunch --until 2999-01-01T00:00:00Z
        resume --session lead
        note 'A line to lose'
        note 'The line after it'
        """,
    )
    log = project.home / "events.jsonl"
    *lines, _, last = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join([*lines, last]))
    project.run("log", "--reanchor", "--force", "--note", "removed a secret")


def ship(project):
    project.git("clone", "-q", "--bare", ".", bare := SCRATCH / "remote.git")
    project.git("remote", "add", "origin", bare)
    with Hub(bare) as hub:
        os.environ.update(hub.environment, GH_REPO=SLUG, GH_CONFIG_DIR=str(SCRATCH / "gh"))
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        project.passed("shipped")
        project.run("ship", "shipped", "--poll", "1ms")
        hub.shutdown()
    project.git("pull", "-q", "--ff-only", "origin", "main")
    project.git("tag", "v1.0.0")
    project.run("audit", "--release", "v1.0.0", "--session", "qa")
    project.run("log", "--kind", "session_end", "--session", "lead")


def stored(project):
    project.run("state")
    project.verify()
    paths = (path for path in project.home.rglob("[!.]*") if path.is_file())
    names = (path.relative_to(project.home) for path in paths)
    return {name: (project.home / name).read_bytes() for name in names if name.parts[0] in KEPT}


def record(project, folder):
    set_up(project)
    land_units(project)
    leave_units_open(project)
    single = stored(project)
    project.run("log", "--shard")
    ship(project)
    sharded = dict(stored(project).items() - single.items())
    assert not set(KINDS) - {event.kind for event in project.events()}
    for layout, files in (("single", single), ("sharded", sharded)):
        for name, data in files.items():
            (folder / layout / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / layout / name).write_bytes(data)
    refs = ("--branches", "--tags", "--glob=refs/flywheel")
    project.git("bundle", "create", "-q", folder / "repo.bundle", *refs)


if __name__ == "__main__":
    SCRATCH.mkdir()
    try:
        os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        record(Project.create(SCRATCH), FORMATS / str(1 + len(list(FORMATS.glob("*/")))))
    finally:
        shutil.rmtree(SCRATCH)
