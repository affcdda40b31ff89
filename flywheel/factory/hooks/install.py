"""What `init` adds to a user's own files. Each function returns the files that it saw to."""

import json
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from flywheel import config, files
from flywheel.errors import FlywheelError
from flywheel.paths import Paths
from flywheel.repo import Git

_GUIDE = """\
## flywheel

This project's work goes through flywheel. If you were handed a brief, follow it and skip this.

- `flywheel status` shows the units; `flywheel plan BRIEF` and `flywheel run TASK` start one.
- `flywheel validate`, `inspect` and `land` finish it. Never edit the ledger in `.flywheel/`.
- `flywheel gate` lists what must be settled before you stop."""

# It names no package: whoever holds that name on an index would get to run in the user's CI.
_WORKFLOW = """\
name: flywheel-audit
on:
  pull_request:
  merge_group:
  push:
    branches: BRANCHES
permissions:
  contents: read
jobs:
  flywheel-audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install flywheel
        env:
          PACKAGE: ${{ vars.FLYWHEEL_PACKAGE }}
        run: |
          if [ -z "$PACKAGE" ]; then
            echo '::error::Set the repository variable FLYWHEEL_PACKAGE to where your flywheel' \\
              'comes from, such as git+https://HOST/OWNER/flywheel@COMMIT'
            exit 1
          fi
          pipx install -- "$PACKAGE"
      - run: |
          git ls-files --error-unmatch '.flywheel/events*' > /dev/null
          flywheel verify --all --log || status=$?
          if [ "$status" = 8 ]; then echo '::warning::inconclusive'; else exit "${status:-0}"; fi
"""

# Exit status 2 would block the agent, which no fault of ours should.
_CLAUDE = (
    '[ -n "$FLYWHEEL_ATTEMPT" ] || ! command -v flywheel >/dev/null'
    ' || flywheel hook claude --dir "$CLAUDE_PROJECT_DIR" || exit 1'
)
_GIT = {
    "commit-msg": '  FLYWHEEL hook commit-msg "$1" || exit',
    # The rest of the hook gets the refs on stdin too.
    "pre-push": """\
  flywheel_refs=$(cat)
  printf '%s\\n' "$flywheel_refs" | FLYWHEEL hook pre-push || exit
  [ -z "$flywheel_refs" ] || exec <<FLYWHEEL_REFS
$flywheel_refs
FLYWHEEL_REFS""",
}
_START, _END = "# flywheel:start", "# flywheel:end"
_SHELL = re.compile(rb"#!.*\b(ba|da|k|z)?sh\b.*\n")


def agents_md(paths: Paths) -> list[Path]:
    path = paths.root / "AGENTS.md"
    files.put_block(path, "<!-- flywheel:agents:start -->", "<!-- flywheel:agents:end -->", _GUIDE)
    return [path]


def ci(paths: Paths) -> list[Path]:
    if not (path := paths.root / ".github/workflows/flywheel-audit.yml").exists():
        branches = config.load(paths.config).integration.names
        files.replace(path, _WORKFLOW.replace("BRANCHES", json.dumps(branches)))
    return [path]


def session_hooks(paths: Paths) -> list[Path]:
    return [_claude_hooks(paths), _opencode_plugin(paths)]


def _opencode_plugin(paths: Paths) -> Path:
    # opencode loads only `.js` and `.ts` files from this folder.
    if not (path := paths.root / ".opencode/plugin/flywheel-session.js").exists():
        files.replace(path, Path(__file__).with_name("opencode.js").read_bytes())
    return path


def _claude_hooks(paths: Paths) -> Path:
    path = paths.root / ".claude/settings.json"
    settings = _read(path)
    hooks = _part(path, settings, "hooks", {})
    for event in ("SessionStart", "PreToolUse", "Stop", "SessionEnd"):
        groups = _part(path, hooks, event, [])
        if "flywheel hook claude" not in json.dumps(groups):
            matcher = {"matcher": "Bash"} if event == "PreToolUse" else {}
            groups.append({**matcher, "hooks": [{"type": "command", "command": _CLAUDE}]})
    _write(path, settings)
    return path


def local_worker(paths: Paths, model: str, url: str) -> list[Path]:
    """A worker `local`, on which opencode talks to an OpenAI-compatible server."""
    path = paths.home / "opencode-worker.json"
    settings, document = _read(path), config.read_document(paths.config)
    provider = _part(path, _part(path, settings, "provider", {}), "flywheel-local", {})
    provider.setdefault("npm", "@ai-sdk/openai-compatible")
    options = _part(path, provider, "options", {})
    options["baseURL"] = url or options.get("baseURL", "http://localhost:11434/v1")
    _part(path, provider, "models", {}).setdefault(model, {})
    if not (worker := next((w for w in document["workers"] if w.get("name") == "local"), None)):
        document["workers"].append(worker := {"name": "local", "adapter": "opencode"})
    if worker["adapter"] != "opencode":
        raise FlywheelError("another worker is already called local", fix="rename it")
    worker["model"] = f"flywheel-local/{model}"
    config.write_document(paths.config, document)
    _write(path, settings)
    return [paths.config, path]


async def git_hooks(paths: Paths) -> list[Path]:
    git = Git(paths.root)
    common = (paths.root / await git.text("rev-parse", "--git-common-dir")).resolve()
    # The last value is our own, which turns hooks off.
    *chosen, _ = (await git.text("config", "--type=path", "--get-all", "core.hooksPath")).split(
        "\n"
    )
    folder = (paths.root / chosen[-1]).resolve() if chosen else common / "hooks"
    is_private = folder.is_relative_to(common)
    if not (is_private or folder.is_relative_to(paths.root)):
        raise FlywheelError(
            f"the hooks in {folder} may serve other repositories too",
            fix="git config core.hooksPath .git/hooks, then run this again",
        )
    program = f"{shlex.quote(sys.executable)} -P -m flywheel" if is_private else "flywheel"
    for name, call in _GIT.items():
        _make_room(folder / name)
        body = call.replace("FLYWHEEL hook", f"{program} hook")
        files.put_block(
            folder / name, _START, _END, f'if [ -z "$FLYWHEEL_ATTEMPT" ]; then\n{body}\nfi'
        )
    return [folder / name for name in _GIT]


def _make_room(hook: Path) -> None:
    """Put our markers first in the hook. One that we cannot edit is moved aside, and run after."""
    old = hook.read_bytes() if hook.exists() else b""
    if _START.encode() in old:
        return
    markers = f"{_START}\n{_END}\n".encode()
    if (shebang := _SHELL.match(old)) and not hook.is_symlink() and hook.stat().st_mode & 0o100:
        new = shebang[0] + markers + old[shebang.end() :]
    else:
        new = b"#!/bin/sh\n" + markers
        if old or hook.is_symlink():
            if (kept := hook.with_suffix(".before-flywheel")).exists():
                raise FlywheelError(f"{kept} is in the way", fix="remove or rename it")
            hook.rename(kept)
            new += b'[ ! -x "$0.before-flywheel" ] || exec "$0.before-flywheel" "$@"\n'
    files.replace(hook, new, mode=0o755)


def _read(path: Path) -> dict[str, Any]:
    text = files.text_of(path.read_bytes()).strip() if path.exists() else ""
    try:
        return dict(_part(path, {"the file": json.loads(text or "{}")}, "the file", {}))
    except ValueError as error:
        raise FlywheelError(f"{path} is not JSON: {error}", fix="correct it first") from error


def _part(path: Path, parent: dict[str, Any], key: str, empty: object) -> Any:
    if type(part := parent.setdefault(key, empty)) is not type(empty):
        raise FlywheelError(f"in {path}, {key} should look like {empty}", fix="correct it first")
    return part


def _write(path: Path, settings: dict[str, Any]) -> None:
    if settings != _read(path):
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o644
        text = json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
        files.replace(path.resolve(), text, mode=mode)
