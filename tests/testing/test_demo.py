"""The demo's story holds when its scripts are played by hand, with no flywheel."""

import graphlib
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from flywheel.errors import FlywheelError
from flywheel.testing import demo


def git(tree, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=tree, text=True).splitlines()


def passes(gate, tree):
    return subprocess.run(gate, shell=True, cwd=tree, capture_output=True).returncode == 0


class Unit:
    def __init__(self, brief, root):
        self.root, self.brief = root, brief.read_text()
        self.tree = root.with_name(brief.stem)
        header = dict(line.split(": ", 1) for line in self.brief.split("\n\n")[0].splitlines())
        self.owns = {path.removesuffix(" (new)") for path in header["owns"].split(", ")}
        self.needs = set(header["needs"].split(", ")) - {"none"}
        self.gate = header["gate"]
        self.resume = []

    def start(self):
        git(self.root, "clone", "-q", ".", self.tree)

    def play(self):
        """Play the next turn, check that it kept to its owns, and say if the gate passes."""
        argv = [*config(self.root)["workers"][0]["command"], *self.resume]
        prompt = "Put it right." if self.resume else self.brief
        played = subprocess.run(argv, input=prompt, cwd=self.tree, text=True, capture_output=True)
        result = json.loads(played.stdout.splitlines()[-1])
        self.resume = ["--resume", result["session_id"]]
        if result["is_error"]:
            assert (self.tree.name, result["api_error_status"]) == ("report", 429)
            return self.play()
        assert {line[3:] for line in git(self.tree, "status", "--porcelain")} == self.owns
        return passes(self.gate, self.tree)

    def land(self):
        """Put the unit's files on main, and say if the project's suite passes there."""
        for path in self.owns:
            shutil.copy(self.tree / path, self.root / path)
        git(self.root, "add", ".")
        git(self.root, "commit", "-qm", self.tree.name)
        return passes(config(self.root)["review"]["group_gates"][0], self.root)


def config(root):
    return json.loads((root / ".flywheel/config.json").read_text())


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "PAUSE", 0)
    demo.build(tmp_path / "a demo")
    return tmp_path / "a demo"


def test_the_repository_starts_clean_and_green(root):
    """Everything is committed on main, and the project's suite passes."""
    assert git(root, "status", "--porcelain", "--branch", "--ignored") == ["## main"]
    assert passes(config(root)["review"]["group_gates"][0], root)


@pytest.mark.slow
def test_every_unit_lands_after_one_correction_at_most(root):
    """`amounts` fails its gate once, and `budget` is green alone but red after `rename`."""
    units = {brief.stem: Unit(brief, root) for brief in (root / ".flywheel/briefs").iterdir()}
    order = graphlib.TopologicalSorter({name: unit.needs for name, unit in units.items()})
    rename, budget = units.pop("rename"), units.pop("budget")
    assert not rename.owns & budget.owns

    rename.start()
    budget.start()
    with ThreadPoolExecutor() as pool:
        second = pool.submit(budget.play)
        assert rename.play()
        assert not second.done()
        assert rename.land()
        assert second.result()
    assert not budget.land()
    git(root, "reset", "-q", "--hard", "HEAD~")
    git(budget.tree, "pull", "-q", "--ff-only")
    assert budget.play()
    assert budget.land()

    corrected = []
    for name in filter(units.__contains__, order.static_order()):
        units[name].start()
        if not units[name].play():
            corrected.append(name)
            assert units[name].play()
        assert units[name].land()
    assert corrected == ["amounts"]


@pytest.mark.parametrize("target", [".", "notes.txt"])
def test_nothing_is_overwritten(tmp_path, target):
    """A folder with anything in it is refused, and so is a file."""
    (tmp_path / "notes.txt").touch()
    with pytest.raises(FlywheelError, match="not an empty directory"):
        demo.build(tmp_path / target)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
