"""What a reviewer is shown: a change, what was asked for, and a copy of the tree to read."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import anyio

from flywheel import files
from flywheel.factory.context import Factory
from flywheel.factory.trees.work import Work
from flywheel.ledger import Event
from flywheel.protocol import history as past
from flywheel.protocol.answers import is_in_a_tree
from flywheel.protocol.findings import Finding
from flywheel.protocol.phrases import flat, some
from flywheel.protocol.readings import Readings, describe
from flywheel.protocol.thread import headline
from flywheel.repo import Git, Worktree

_DIFF_BYTES = 200 << 10
_DELTA_BYTES = 48 << 10
_PATHS_LISTED = 500
CUT = f"diff cut at {_DIFF_BYTES >> 10} KB"


@dataclass(frozen=True, kw_only=True)
class Subject:
    task: str
    source: Worktree  # any tree of the repository that has the commits
    base: str
    commit: str  # what the reviewer's copy holds
    tree: str  # the hash that the review records
    change: str  # the tree to compare with the base: `commit` without what others changed
    gates: tuple[str, ...] = ()
    background: str = ""  # sections of the prompt

    @property
    def name(self) -> str:
        return self.task.replace(":", "-")

    async def changed_lines(self) -> int:
        """Added and deleted. A binary file has none."""
        rows = await self.source.git.fields("diff-tree", "-r", "-z", "--numstat", *self._ends)
        return sum(int(n) for row in rows for n in row.split(b"\t", 2)[:2] if n.isdigit())

    async def shown(self) -> tuple[str, bool]:
        """The prompt's part about the change, and whether the diff had to be cut."""

        def head_of_diff() -> bytes:
            with self.source.git.spawn("diff-tree", "-r", "-p", "-M", *self._ends) as git:
                assert git.stdout
                return git.stdout.read(_DIFF_BYTES + 1)  # git ends when its pipe closes

        changes = await self.source.repository.diff(*self._ends)
        diff = await anyio.to_thread.run_sync(head_of_diff)
        parts = [
            self.background,
            section("Changed files", some([flat(c.path) for c in changes], _PATHS_LISTED)),
            section("The diff", diff[:_DIFF_BYTES].decode(errors="replace")),
        ]
        if is_cut := len(diff) > _DIFF_BYTES:
            parts.append(f"Incomplete: {CUT}. Read the rest with `git diff {self.base} -- FILE`.\n")
        return "\n".join(parts), is_cut

    async def lengths(self, paths: Iterable[str]) -> dict[str, int]:
        """The number of lines in each of `paths` that is a file here, or was one in the base."""
        lengths = {}
        for path in filter(is_in_a_tree, set(paths)):
            for commit in (self.commit, self.base):
                blob = await self.source.git.run(
                    "cat-file", "blob", f"{commit}:{path}", ok=(0, 128)
                )
                if not blob.returncode:
                    lengths[path] = len(blob.stdout.splitlines())
                    break
            else:  # a submodule
                if any(c.path == path for c in await self.source.repository.diff(*self._ends)):
                    lengths[path] = 0
        return lengths

    async def copy_to(self, folder: Path) -> None:
        """Make a repository that only borrows our objects, so no git command there reaches us."""
        await discard(folder)
        folder.mkdir(mode=0o700, parents=True)
        git, ours = Git(folder), self.source.common_dir
        hashes = "sha256" if len(self.commit) == 64 else "sha1"
        await git.run("init", "-q", "--template=", f"--object-format={hashes}")
        files.replace(folder / ".git/objects/info/alternates", os.fsencode(ours / "objects"))
        if (ours / "shallow").exists():
            shutil.copy(ours / "shallow", folder / ".git")
        await git.run("checkout", "-q", "--detach", self.commit, env={"GIT_LFS_SKIP_SMUDGE": "1"})

    @property
    def _ends(self) -> tuple[str, str]:
        return self.base, self.change


async def discard(folder: Path) -> None:
    await anyio.to_thread.run_sync(lambda: shutil.rmtree(folder, ignore_errors=True))


async def of_unit(factory: Factory, task: str, work: Work) -> Subject:
    history, header, site = factory.history(task), factory.header(task), work.site
    # In a person's tree, what lies outside the unit's owns may be anybody's.
    foreign = work.bookkeeping + work.baselined if site.is_ours else work.others
    readings = Readings.of(history, header, work.tree).gates.values()
    return Subject(
        task=task,
        source=site.tree,
        base=work.base,
        commit=await site.tree.repository.commit(
            work.snapshot.tree, work.base, f"{task}, for review\n"
        ),
        tree=work.tree,
        change=(await site.tree.without(work.snapshot, foreign)).tree,
        gates=header.gates,
        background="\n".join([*_asked(factory, history), gate_section(filter(None, readings))]),
    )


def _asked(factory: Factory, history: past.History) -> Iterator[str]:
    """The brief and the corrections since. The earliest of those give way when room runs out."""

    def read(name: str) -> str:
        path = factory.paths.root / name
        return files.text_of(path.read_bytes()) if path.is_file() else f"({name} is missing)"

    plan = past.plan(history)
    assert plan
    brief = plan.brief
    deltas: list[Event] = []
    for event in history[history.index(plan) :]:
        if event.kind == "dispatched" and event.attempt.startswith("c"):
            deltas.append(event)
        elif event.kind == "dispatched":
            brief, deltas = event.snapshot or brief, []
    yield section("The brief", read(brief))
    texts = [read(delta.brief) for delta in deltas]
    size = sum(len(text.encode()) for text in texts)
    for delta, text in zip(deltas, texts, strict=True):
        fits = size <= _DELTA_BYTES or delta is deltas[-1]
        size -= 0 if fits else len(text.encode())
        yield section(f"Correction {delta.attempt}", text if fits else f"(left out: {delta.brief})")


def instructions(dimension: str) -> str:
    personas = resources.files("flywheel.factory.review") / "personas"
    text = (personas / "reviewer.md").read_text("utf-8")
    if not dimension:
        return text
    persona = (personas / f"{dimension}.md").read_text("utf-8")
    return f'{text}\n{persona}\nReport nothing else. Every finding\'s category is "{dimension}".\n'


def gate_section(readings: Iterable[Event]) -> str:
    lines = (f"{reading.command}  ({describe(reading)})" for reading in readings)
    return section("Gate readings of this tree", "\n".join(lines))


def earlier_section(found: Sequence[Finding]) -> str:
    """Without it a reviewer would reword a finding, and so undo its dismissal."""
    lines = []
    for finding in found:
        lines.append(f"{headline(finding)}\n  {flat(finding.status)}")
        lines += (f"  the worker says {a.verdict}: {flat(a.note)}" for a in finding.answers[-1:])
    return section("Earlier findings", "\n".join(lines)) if lines else ""


def section(title: str, text: str) -> str:
    """Others' text is indented, so none of it can pass for a heading of the prompt."""
    lines = (text.rstrip() or "(none)").splitlines()
    return f"## {title}\n\n" + "".join(f"    {line}\n" for line in lines)
