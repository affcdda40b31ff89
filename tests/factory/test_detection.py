"""`init` reads how a project is installed and tested from its files, and guesses nothing."""

import json

import pytest

from flywheel.factory.detection import detect
from flywheel.factory.trees.installs import is_install

PACKAGE = "[project]\nname = 'x'\n"
TESTS = {"tests/test_x.py": ""}
NODE = {"package.json": '{"scripts": {"test": "jest"}}'}
PIP = "python3 -m venv --clear .venv && .venv/bin/python -m pip install"
NPM = "npm install --no-package-lock --no-audit --no-fund"
PYTEST = "python -m pytest"

TABLE = [
    ({"pyproject.toml": PACKAGE} | TESTS, f"{PIP} -e . pytest", [PYTEST]),
    ({"pyproject.toml": PACKAGE}, f"{PIP} -e .", []),
    (
        {"pyproject.toml": PACKAGE + "optional-dependencies = {dev = [], test = []}"} | TESTS,
        f"{PIP} -e '.[test]' pytest",
        [PYTEST],
    ),
    (
        {"pyproject.toml": PACKAGE + "[dependency-groups]\ndev = []"},
        f"{PIP} 'pip>=25.1' && .venv/bin/python -m pip install -e . --group dev",
        [],
    ),
    ({"setup.py": "setup(extras_require={'tests': []})"}, f"{PIP} -e '.[tests]'", []),
    (
        {"requirements.txt": "", "requirements-dev.txt": "", "manage.py": ""},
        f"{PIP} -r requirements.txt -r requirements-dev.txt",
        ["python manage.py test"],
    ),
    ({"pyproject.toml": PACKAGE, "uv.lock": "pytest"} | TESTS, "uv sync --locked", [PYTEST]),
    ({"pyproject.toml": PACKAGE, "uv.lock": ""} | TESTS, "uv sync --locked", []),
    (
        {"pyproject.toml": "[tool.poetry.group.test.dependencies]\npytest = '*'"} | TESTS,
        "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction --with test",
        [PYTEST],
    ),
    (NODE, NPM, ["npm test"]),
    ({"package.json": "\ufeff" + NODE["package.json"]}, NPM, ["npm test"]),
    (NODE | {"package-lock.json": ""}, "npm ci --no-audit --no-fund", ["npm test"]),
    (NODE | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", ["pnpm test"]),
    (NODE | {"yarn.lock": "", ".yarnrc.yml": ""}, "yarn install --immutable", ["yarn test"]),
    (NODE | {"bun.lock": ""}, "bun install --frozen-lockfile", ["bun run test"]),
    ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, NPM, []),
    (
        {"package.json": '{"scripts": {"test": "jest", "prepare": "tsc"}}'},
        NPM,
        ["npm run prepare && npm test"],
    ),
    (
        {"package.json": '{"workspaces": ["a"]}', "a/package.json": NODE["package.json"]},
        NPM,
        ["npm test --workspaces --if-present"],
    ),
    ({"Cargo.toml": "", "Cargo.lock": ""}, "cargo fetch --locked", ["cargo test"]),
    (NODE | {"go.mod": ""}, f"{NPM} && go mod download", ["npm test", "go test ./..."]),
    ({"Makefile": "test: all\n"}, "", ["make test"]),
    ({"Makefile": "test := 1\n.PHONY: test\nunit-test:\n"}, "", []),
    ({"my app/go.mod": ""}, "cd './my app' && go mod download", ["cd './my app' && go test ./..."]),
    ({"examples/go.mod": "", "pyproject.toml": "[tool.ruff]"}, "", []),
]


def detected(root, contents, start="."):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return detect(root, start, contents)


@pytest.mark.parametrize(("contents", "setup", "gates"), TABLE)
def test_the_table(tmp_path, contents, setup, gates):
    found = detected(tmp_path, contents)
    assert (found.setup, found.gates) == (setup, gates)
    assert is_install(setup) == bool(setup)


@pytest.mark.parametrize("setup", ["npm ci && npm run build", "npm ci; make", "./setup.sh"])
def test_a_setup_that_does_more_than_install_is_never_skipped(setup):
    assert not is_install(setup)


@pytest.mark.parametrize(
    ("contents", "doubt"),
    [
        (NODE | {"yarn.lock": "", "package-lock.json": ""}, "lockfiles of npm and yarn"),
        ({"package.json": "{"}, "package.json cannot be read"),
        ({"pyproject.toml": "="}, "pyproject.toml cannot be read"),
        ({"a/go.mod": "", "b/go.mod": ""}, "projects in a, b"),
    ],
)
def test_doubt_is_voiced_and_nothing_is_chosen(tmp_path, contents, doubt):
    found = detected(tmp_path, contents)
    assert (found.setup, found.gates) == ("", [])
    assert doubt in found.doubts[0]


def test_the_folder_that_init_runs_in_decides_between_projects(tmp_path):
    assert detected(tmp_path, {"a/go.mod": "", "b/go.mod": ""}, "b/cmd").folder == "b"


def test_init_writes_what_it_detects_and_flags_override(project):
    project.commit(NODE)
    project.write({"package-lock.json": "not committed, so trees will lack it"})
    assert "flywheel init --setup" in project.run("init").err  # an existing config is kept
    path = project.home / "config.json"
    path.unlink()
    assert NPM in project.run("init", "--gate", "make check").out
    config = json.loads(path.read_text())
    assert (config["worktree"]["setup"], config["review"]["group_gates"]) == (NPM, ["make check"])
    assert project.git("check-ignore", "node_modules/x")
    assert "setup  none" in project.run("init", "--setup", "").out


def test_init_says_when_it_cannot_tell(project):
    assert "cannot tell how this project is tested" in project.run("init").err
