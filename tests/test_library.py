"""The `flywheel` namespace and `flywheel.testing`, used as docs/library.md shows them."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

import flywheel
import flywheel.testing
from flywheel.streams import _plain
from flywheel.testing import check_recording, rehearse
from tests.project import write

ROOT = Path(__file__).parents[1]
MANUAL = (ROOT / "docs/library.md").read_text()
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", MANUAL)


@pytest.mark.parametrize(("code", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_run(project, monkeypatch, capsys, code, output):
    greet = write("greeting.txt", "hello\n")
    brief = project.brief(
        "greet", [greet], owns="greeting.txt (new)", gate="grep -q hello greeting.txt"
    )
    project.commit({"briefs/greet.txt": brief.read_text()})
    shutil.copy(ROOT / "fixtures/streams/claude/clean.jsonl", project.root / "session.jsonl")
    (example := project.scratch / "example.py").write_text(code)
    monkeypatch.chdir(project.root)
    runpy.run_path(str(example))
    printed = capsys.readouterr().out
    assert "ls-files" in printed if "listening" in code else printed == output


@pytest.mark.real
def test_the_manuals_examples_are_well_typed(tmp_path):
    for number, (code, _) in enumerate(EXAMPLES):
        (tmp_path / f"example{number}.py").write_text(code)
    (tmp_path / "wrong.py").write_text("import flywheel\nflywheel.folow\nflywheel.follow(1)\n")
    argv = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", tmp_path]
    errors = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"(\w+\.py:\d+): error", errors) == ["wrong.py:2", "wrong.py:3"], errors


@pytest.mark.parametrize("module", [flywheel, flywheel.testing], ids=lambda m: m.__name__)
def test_every_export_exists_and_is_documented(module):
    for name in set(module.__all__) - {"__version__"}:
        assert name in dir(module)
        assert not getattr(module, name).__doc__.startswith(f"{name}("), "a generated docstring"
        assert re.search(rf"`{name}[`(]", MANUAL), name
    assert not hasattr(module, "no_such_name")


def test_a_type_checker_sees_the_names_that_a_program_gets():
    tree = ast.parse(Path(flywheel.__file__).read_text())
    homes = {
        alias.name: node.module
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("flywheel")
        for alias in node.names
    }
    assert sorted(homes) == sorted(flywheel.__all__)
    for name, home in homes.items():
        assert getattr(flywheel, name) is getattr(sys.modules[home], name)


def test_importing_flywheel_loads_nothing_else():
    script = "import sys; old = {*sys.modules}; import flywheel; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert sorted(loaded.split()) == ["flywheel", "flywheel._version"]


@pytest.mark.anyio
async def test_a_cancelled_wave_is_continued_by_the_same_call(project):
    project.brief("a", [{"say": "thinking"}, {"hang": 600}], [write("a.txt")])
    events, options = flywheel.follow(project.root), flywheel.Options(land=True)
    async with flywheel.open_factory(project.root) as factory:
        await flywheel.plan(factory, ".flywheel/briefs")
        async with anyio.create_task_group() as group:
            group.start_soon(flywheel.run_wave, factory, None, options)
            while (await anext(events)).kind != "started":
                pass
            group.cancel_scope.cancel()
        assert not project.processes()
        assert (await flywheel.run_wave(factory, None, options)).exit_code == 0
    assert [event.reason for event in project.events("finished")] == ["interrupted", "stop"]
    project.verify()


@pytest.mark.anyio
async def test_a_wave_of_no_tasks_or_of_bad_arguments_runs_nothing(project):
    project.write({"TODO.md": "- [ ] Greet\n"})
    project.configure(review={"group_gates": ["true"]})
    async with flywheel.open_factory(project.root) as factory:
        assert (await flywheel.plan_list(factory, "TODO.md")).planned == ["greet"]
        assert (await flywheel.run_wave(factory, [])).tasks == []
        for arguments in (["greet"], [["ghost"]], [None, flywheel.Options(jobs=-1)]):
            with pytest.raises(flywheel.FlywheelError, match="fix:"):
                await flywheel.run_wave(factory, *arguments)
    assert not project.agent.calls()


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_a_follower_loses_nothing_to_a_cancelled_wait_or_a_stop(project):
    async def note(text):
        await anyio.run_process([sys.executable, "-m", "flywheel", "note", text], cwd=project.root)

    await note("1")
    await note("2")
    events = flywheel.follow(project.root, last=1)
    with anyio.CancelScope() as scope:
        scope.cancel()
        await anext(events)
    await note("3")
    events.stop()
    await note("4")
    assert [event.note async for event in events] == ["2", "3"]


def test_a_rehearsal_corrects_and_leaves_the_real_factory_alone(project):
    project.run("init", "--track")
    project.unit("greet")
    project.git("add", ".")
    project.git("commit", "-qm", "Track the ledger")
    project.configure(review={"required": True, "group_gates": ["test ! -e bad"]})
    brief = project.brief("greet", owns="*", needs="earlier")
    before = project.events(), project.git("for-each-ref"), project.git("status", "--short")

    turns = [write("bad"), write("good")], [{"delete": "bad"}]
    played = anyio.run(lambda: rehearse(brief, *turns, repository=project.root, corrections=1))

    assert (played.landed, played.changed) == (True, ["good"])
    assert "test ! -e bad" in played.prompts[1] and played.events[-1].kind == "landed"
    after = project.events(), project.git("for-each-ref"), project.git("status", "--short")
    assert before == after and not project.agent.calls()


def test_a_recording_check_catches_a_parser_that_remembers(monkeypatch):
    assert check_recording(b"one\ntwo\n", "command")[-1].reason == "stop"
    shared = bytearray()
    monkeypatch.setattr(
        _plain.PlainParser, "_output", property(lambda _: shared, lambda *_: None), raising=False
    )
    with pytest.raises(AssertionError, match="events differ"):
        check_recording(b"one\ntwo\n", "command")
