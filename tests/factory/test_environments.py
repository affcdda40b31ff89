"""Every tree has its own environment, and its gates test that tree alone."""

import os
import subprocess
import sys

import pytest

from tests.project import write

LAND = ("run", "--all", "--land", "--corrections", "0")


def ignore(project, *patterns):
    project.commit({".gitignore": "".join(f"{pattern}\n" for pattern in patterns)})


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def put_on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def installs(project, monkeypatch):
    """`npm ci` as the setup, played by a script. Returns the trees that it has run in, in order."""
    log = project.scratch / "installs"
    program(
        project.scratch / "bin/npm",
        f'basename "$PWD" >>{log}; ! grep broken package.json || exit 1\n'
        "mkdir -p node_modules; cp package.json node_modules/; echo installed >>README.md",
    )
    put_on_path(monkeypatch, project.scratch / "bin")
    project.commit({"package.json": "{}", ".gitignore": "node_modules/\n*.cache\n"})
    project.configure(worktree={"setup": "npm ci"})
    return lambda: log.read_text().splitlines()


def test_a_trees_tools_lead_and_the_roots_are_gone(project, monkeypatch):
    ignore(project, ".venv/", "node_modules/")
    program(project.root / "node_modules/.bin/roots-tool", "true")
    put_on_path(monkeypatch, project.root / "node_modules/.bin")
    monkeypatch.setenv("VIRTUAL_ENV", str(project.root / ".venv"))
    monkeypatch.setenv("PYTHONPATH", f"{project.root}/src:/elsewhere")
    project.configure(worktree={"setup": "mkdir -p .venv/bin; ln -sf /bin/sh .venv/bin/own-sh"})
    gates = [
        "own-sh -c '! command -v roots-tool'",
        'test "$VIRTUAL_ENV $PYTHONPATH" = "$PWD/.venv $PWD/src:/elsewhere"',
    ]
    project.unit("a", gate=gates)
    project.run(*LAND)


def test_a_project_in_a_subfolder_has_its_tools_there(project, installs):
    project.commit({"Ada's app/package.json": '{"scripts": {"test": "true"}}'})
    project.git("rm", "-q", "package.json")
    project.git("mv", "README.md", "Ada's app")
    project.git("commit", "-qm", "Move the project")
    (project.home / "config.json").unlink()
    project.run("init", "--gate", """[[ $PATH == "$PWD/Ada's app/.venv/bin:"* ]]""")
    project.configure(workers=[project.agent.worker()])
    project.unit("a")
    project.run(*LAND)
    assert installs() == ["Ada's app"] * 2  # once in each tree


def test_an_install_runs_again_only_for_a_changed_manifest(project, installs):
    gate = "cmp package.json node_modules/package.json"
    project.unit("a", gate=gate)
    project.unit("b", gate=gate, needs="a")
    project.run(*LAND)
    assert installs() == ["1", "0"]

    project.unit("c", [write("package.json", '{"new": 1}')], owns="package.json", gate=gate)
    project.run(*LAND)
    assert installs() == ["1", "0", "1", "0"]
    assert project.git("show", "main:README.md") == "# sample"
    project.verify()


def test_an_environment_that_was_deleted_is_installed_again(project, installs):
    steps = [write("a.txt"), {"delete": "node_modules"}]
    project.unit("a", steps, gate="test -d node_modules")
    project.run(*LAND)


def test_a_manifest_that_breaks_setup_goes_back_to_its_agent(project, installs):
    turns = [write("package.json", "broken")], [write("package.json", "mended")]
    project.unit("a", *turns, owns="package.json")
    project.run("run", "a", "--land")
    assert "setup `npm ci` failed" in (project.home / "briefs/a.c1.delta.txt").read_text()
    assert project.git("show", "main:package.json") == "mended"
    project.verify()


def test_setup_does_not_install_through_a_link(project, installs):
    project.write({"node_modules/package.json": "the user's"})
    project.unit("a", header="needs-state: node_modules (link)")
    project.run(*LAND)
    assert (project.root / "node_modules/package.json").read_text() == "the user's"


def test_needs_state_installs_from_the_lockfile_once(project, installs):
    project.configure(worktree={})
    project.unit("a", header="needs-state: node_modules (install)", gate="test -d node_modules")
    assert "no lockfile" in project.run("run", "a", "--worktree", code=6).err
    project.commit({"package-lock.json": "{}"})
    project.unit("b", header="needs-state: node_modules (install)", needs="a")
    project.run(*LAND)
    first, second = project.events("worktree_setup")[1:]
    assert (first.installed, first.install[:6]) == (("node_modules",), "npm ci")
    assert second.install == "up to date (package-lock.json)"


def test_a_red_batch_leaves_nothing_in_the_queues_tree(project, installs):
    """Each unit passes alone, on a file that its agent made and git ignores."""
    project.configure(review={"group_gates": ["touch kept.cache"]})
    gate = "touch red.cache; test -f agent.cache"
    for task, path, keeps_environment in [("a", "a.txt", True), ("b", "package.json", False)]:
        project.unit(task, [write(path), write("agent.cache")], owns=path, gate=gate)
        project.run("run", task, "--land", "--corrections", "0", code=5)
        queue = project.tree(task).parent / "0"
        assert not (queue / "red.cache").exists()
        assert (queue / "node_modules").exists() == keeps_environment
    assert "a.txt" not in project.files()


def test_links_and_copies_reach_the_queue_and_go_with_their_unit(project):
    ignore(project, "data/", ".env", "always")
    project.write({"data/big": "1", ".env": "KEY=1", "always": "1"})
    project.configure(worktree={"carry": ["always"]})
    header = "needs-state: data/ (link), .env (copy)"
    project.unit("a", owns="**", header=header, gate="test -L data -a -f .env -a ! -L .env")
    project.run(*LAND)
    project.configure(review={"group_gates": ["test -f always"]})
    project.unit("b", gate="test ! -e data -a ! -e .env")
    project.run(*LAND)
    setup = project.events("worktree_setup", "a")[0]
    assert (setup.linked, setup.copied) == (("data",), (".env", "always"))
    assert "data" not in project.files()
    assert (project.root / "data/big").exists()
    project.verify()


@pytest.mark.parametrize(
    ("state", "problem"),
    [
        ("absent (link)", "absent is missing"),
        ("README.md (copy)", "git tracks README.md"),
        ("data (link), data/big (copy)", "not a path inside the tree"),
    ],
)
def test_state_that_cannot_be_had_refuses_the_dispatch(project, state, problem):
    project.write({"data/big": "1"})
    project.unit("a", header=f"needs-state: {state}")
    refused = project.run("run", "a", "--worktree", code=6).err
    assert problem in refused
    assert refused.count("fix:") == 1
    assert not project.events("dispatched")
    assert (project.root / "data/big").read_text() == "1"


@pytest.mark.parametrize("strict", [False, True])
def test_a_link_that_leads_back_into_the_root_is_named(project, strict):
    project.commit({"packages/web/index.js": "", ".gitignore": "node_modules\n"})
    (project.root / "node_modules/@acme").mkdir(parents=True)
    (project.root / "node_modules/@acme/web").symlink_to("../../packages/web")
    project.configure(worktree={"strict_links": strict})
    project.unit("a", header="needs-state: node_modules (link)")
    result = project.run("run", "a", "--worktree", code=6 if strict else 0)
    assert "holds links into the main checkout" in result.err
    assert project.events("worktree_setup")[0].escaped == ("node_modules/@acme/web",)


@pytest.mark.parametrize(
    ("setup", "said"), [("echo no such index; exit 3", "no such index"), ("sleep 600", "timed out")]
)
def test_a_setup_that_fails_or_hangs_costs_no_agent(project, setup, said):
    limit = {"setup_timeout": "1s"} if "sleep" in setup else {}
    project.configure(worktree={"setup": setup} | limit, review={"group_gates": ["true"]})
    project.unit("a")
    assert said in project.run(*LAND, code=6).err
    assert not project.events("dispatched")
    assert not project.processes()


def test_an_uncommitted_setup_script_is_found_in_the_root(project):
    project.write({"tools/ready.sh": "touch ready"})
    project.configure(worktree={"setup": "sh tools/ready.sh"})
    project.unit("a", gate="test -f ready")
    project.run(*LAND)
    assert "ready" not in project.files()


def test_a_python_that_imports_the_root_is_refused(project, monkeypatch):
    venv = project.scratch / "the user's env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    project.commit({"src/sample.py": ""})
    put_on_path(monkeypatch, venv / "bin")
    project.unit("a", gate="python -c pass")
    project.run(*LAND)

    (next(venv.glob("lib/*/site-packages")) / "sample.pth").write_text(f"{project.root}/src\n")
    project.unit("b", gate="python -c 'import sample'")
    refused = project.run("run", "b", "--worktree", code=6).err
    assert f"imports {project.root}/src" in refused
    assert "flywheel init --setup" in refused


def test_an_agent_that_is_installed_in_the_root_still_runs(project, monkeypatch):
    ignore(project, "node_modules/")
    worker = project.agent.worker()
    program(project.root / "node_modules/.bin/agent", f'exec {" ".join(worker["command"])} "$@"')
    put_on_path(monkeypatch, project.root / "node_modules/.bin")
    project.configure(workers=[worker | {"command": ["agent"]}])
    project.unit("a")
    project.run(*LAND)


def test_a_red_base_offers_the_roots_ignored_files(project):
    project.commit({"pkg/core.py": ""})
    ignore(project, "_version.py", "*.mo", "node_modules/", "__pycache__/")
    names = ["pkg/_version.py", "pkg/de.mo", "node_modules/x", "pkg/__pycache__/core.pyc"]
    project.write(dict.fromkeys(names, ""))
    project.configure(review={"group_gates": ["cat pkg/de.mo pkg/_version.py"]})
    project.unit("a")
    offer = project.run(*LAND, code=6).err.rpartition("flywheel ")[2].split()
    assert offer == ["config", "set", "worktree.carry", "pkg/_version.py,pkg/de.mo"]
    project.run(*offer)
    project.run(*LAND)


def test_submodules_are_there_and_clean_without_their_origin(project):
    origin = project.scratch / "library"
    project.git("clone", "-q", project.root, origin)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", origin, "my lib")
    project.git("commit", "-qm", "Add a submodule")
    origin.rename(project.scratch / "gone")
    settings = (project.root / ".git/config").read_text()
    project.unit("a", [write("a.txt"), write("my lib/junk")], gate="test -f 'my lib/README.md'")
    project.unit("b", needs="a", gate="test ! -e 'my lib/junk'")
    project.run(*LAND)
    assert (project.root / ".git/config").read_text() == settings
    project.verify()


def test_a_gate_that_repairs_a_file_has_not_passed_and_one_that_leaves_a_report_has(project):
    project.unit("fixer", gate="echo repaired >fixer.txt")
    project.unit("reporter", owns="**", gate="touch junit.xml")
    summary = project.run(*LAND, code=5).out
    assert "output: .flywheel/evidence/fixer/r1/gate-1.log" in summary
    assert project.events("validated", "fixer")[0].reason == "changed-files"
    assert (project.tree("fixer") / "fixer.txt").read_text() == "x\n"
    assert project.files() == ["README.md", "reporter.txt"]


def test_a_gate_cannot_hide_its_change_by_staging_it(project):
    project.configure(review={"group_gates": ["echo repaired >README.md; git add -u"]})
    project.unit("a")
    assert "the gate changed README.md" in project.run(*LAND, code=6).err


def test_a_narrow_gate_does_not_let_a_unit_break_a_landed_test(project):
    project.commit({"helper.sh": "old_name() { :; }\n"})
    project.unit("a", [write("t.sh", ". ./helper.sh; old_name\n")], owns="t.sh", gate="sh t.sh")
    project.run(*LAND)
    project.unit("b", [write("helper.sh", "new_name() { :; }\n")], owns="helper.sh")
    project.run(*LAND, code=5)
    assert "old_name" in project.git("show", "main:helper.sh")


def test_a_failing_hook_stops_nothing_and_landed_commits_are_signed(project):
    program(project.root / ".git/hooks/post-checkout", "exit 1")
    signer = project.scratch / "gpg"
    program(
        signer,
        "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n"
        "printf '%s\\n' '-----BEGIN PGP SIGNATURE-----' x '-----END PGP SIGNATURE-----'",
    )
    project.git("config", "gpg.program", signer)
    project.git("config", "commit.gpgsign", "true")
    project.unit("a")
    project.run(*LAND)
    assert "\ngpgsig " in project.git("cat-file", "commit", "main")


def test_a_missing_identity_is_reported_before_any_agent_starts(project, monkeypatch):
    monkeypatch.delenv("EMAIL", raising=False)
    project.git("config", "--remove-section", "user")
    project.git("config", "user.useConfigOnly", "true")
    project.unit("a")
    assert "git config user.name" in project.run(*LAND, code=1).err
    assert not project.events("dispatched")
