"""Projects as people have them, with real pip and npm. These need a package index."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.project import write

pytestmark = pytest.mark.real

LAND = ("run", "--all", "--land", "--corrections", "0")
PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "sample"
version = "1"
dependencies = []
"""
PYTHON = {
    "pyproject.toml": PYPROJECT,
    "src/sample/__init__.py": "def answer(): return 42\n",
    "tests/test_it.py": "import sample\ndef test_it(): assert sample.answer() == 42\n",
}
WORKSPACE = {
    "package.json": '{"workspaces": ["packages/*"], "scripts": {"test": "node --test"}}',
    "packages/lib/package.json": '{"name": "@sample/lib", "version": "1.0.0"}',
    "packages/lib/index.js": "exports.answer = 42\n",
    "it.test.js": "require('assert').equal(require('@sample/lib').answer, 42)\n",
}


def sh(script, cwd):
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def detect(project, cwd=None):
    (project.home / "config.json").unlink()
    project.run("init", cwd=cwd)
    project.configure(workers=[project.agent.worker()])


@pytest.fixture
def activate(project, monkeypatch):
    """Give the user an active environment with the project installed in it, editable."""

    def activate(venv):
        project.commit(PYTHON | {".gitignore": ".venv/\n*.egg-info/\n__pycache__/\n"})
        sh(f"'{sys.executable}' -m venv {venv}; {venv}/bin/pip install -e .", project.root)
        monkeypatch.setenv("VIRTUAL_ENV", str(venv))
        monkeypatch.setenv("PATH", f"{venv}/bin{os.pathsep}{os.environ['PATH']}")
        return lambda: sh("python -c 'import sample; print(sample.__file__)'", project.scratch)

    return activate


def test_gates_test_the_tree_and_not_the_roots_editable_install(project, activate):
    users_copy = activate(project.root / ".venv")
    detect(project)
    module = "src/sample/__init__.py"
    project.unit("breaks", [write(module, "def answer(): return 0\n")], owns=module, gate=None)
    adds = [
        write("pyproject.toml", PYPROJECT.replace("[]", '["idna"]')),
        write("tests/test_idna.py", "import idna\ndef test_it(): assert idna.encode('a')\n"),
    ]
    project.unit("adds", adds, owns="pyproject.toml, tests/", gate=None)
    project.run(*LAND, "-j", "1", code=5)
    assert project.events("validated", "breaks")[0].rc == 1
    assert project.status("adds") == "landed"
    assert users_copy() == str(project.root / module)
    project.verify()


def test_pip_in_a_tree_leaves_the_users_environment_alone(project, activate):
    users_copy = activate(project.scratch / "env")
    project.unit("agent", [{"shell": "pip install -e ."}, write("agent.txt")])
    project.run(*LAND)
    project.unit("unsound", gate="python -c 'import sample'")
    assert "would test your checkout" in project.run("run", "unsound", "--worktree", code=6).err

    project.commit({"ready.sh": "pip install -e .\n"})
    project.configure(worktree={"setup": "sh ready.sh"})
    assert ".venv" in project.run("run", "unsound", "--worktree", code=6).err

    project.configure(worktree={"setup": "pip install -e ."})
    project.run("run", "unsound", "-j", "1")
    assert users_copy() == str(project.root / "src/sample/__init__.py")


def test_a_workspace_in_a_subfolder_is_tested_in_its_own_tree(project):
    app = project.root / "my app"
    project.commit({f"my app/{name}": text for name, text in WORKSPACE.items()})
    sh("npm install --no-audit; git add package-lock.json; git commit -m Lock", app)
    detect(project, cwd=app)
    module = "my app/packages/lib/index.js"
    project.unit("breaks", [write(module, "exports.answer = 0\n")], owns="**", gate=None)
    adds = [
        {"shell": "cd 'my app' && npm install --package-lock-only --no-audit ms"},
        write("my app/ms.test.js", "require('ms')\n"),
    ]
    project.unit("adds", adds, owns="**", gate=None)
    project.run(*LAND, code=5)
    assert project.events("validated", "breaks")[0].rc == 1
    assert project.status("adds") == "landed"
    # The broken unit still has its tree, and the user's own test runner does not find it.
    assert project.tree("breaks").exists()
    assert not project.tree("breaks").is_relative_to(project.root)
    sh("npm ci --no-audit; npm test", app)
    project.verify()


def cachetools(scratch):
    pip = f"'{sys.executable}' -m pip download -q"
    sh(f"{pip} --no-deps --no-binary cachetools cachetools==5.5.2; tar xof *.tar.gz", scratch)
    sh(f"{pip} -d wheels setuptools setuptools-scm wheel pytest", scratch)
    items = {
        "Add a greeting": write("src/cachetools/greeting.py", "HELLO = 'hello'\n"),
        "Test an empty cache": write(
            "tests/test_empty.py",
            "import cachetools\ndef test_it(): assert not cachetools.Cache(1)\n",
        ),
        "Simplify keys": {
            "shell": "echo 'def hashkey(*a, **k): return 0' >>src/cachetools/keys.py"
        },
    }
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(scratch / "wheels")}
    return scratch / "cachetools-5.5.2", items, offline


def minimist(scratch):
    sh("npm pack minimist@1.2.8; tar xof *.tgz", scratch)
    # Its last step, an audit, needs the network.
    sh("npm pkg delete scripts.posttest", scratch / "package")
    flags = f"--no-audit --no-omit-lockfile-registry-resolved --cache {scratch}/cache"
    sh(f"npm install {flags}", scratch / "package")
    shutil.rmtree(scratch / "package/node_modules")
    items = {
        "Add a notice": write("NOTICE", "hello\n"),
        "Add an example": write("example/empty.js", "'use strict';\n\nrequire('../')([]);\n"),
        "Simplify numbers": {"shell": "sed -i 's/Number(val)/String(val)/' index.js"},
    }
    offline = {"npm_config_offline": "true", "npm_config_cache": str(scratch / "cache")}
    return scratch / "package", items, offline


@pytest.mark.timeout(900)
@pytest.mark.parametrize("release", [cachetools, minimist])
def test_three_lines_take_a_list_to_a_green_main(agents, tmp_path, release):
    root, items, offline = release(tmp_path)
    todo = (f"- [ ] {title}\n  {agents.script([step])}\n" for title, step in items.items())
    (root / "TODO.md").write_text("".join(todo))
    done = agents.shell(
        """
        git init -q -b main; git add -A; git commit -qm Release
        flywheel init
        flywheel plan --list TODO.md
        flywheel run --all --land
        """,
        cwd=root,
        env=offline,
        timeout=800,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 5
    landed = sh("git log --format=%s", root).split("\n")
    assert sorted(landed) == sorted(["Release", *list(items)[:2]])

    config = json.loads((root / ".flywheel/config.json").read_text())
    suite = [config["worktree"]["setup"], "PATH=$PWD/.venv/bin:$PATH"]
    suite += [*config["review"]["group_gates"], "flywheel verify --all --log"]
    done = agents.shell("\n".join(suite), cwd=root, env=offline, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
