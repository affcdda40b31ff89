"""Run the demo, and take the README's pictures of it: `make pictures`."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio

from flywheel.ledger import Reader, parse_ts
from flywheel.paths import Paths
from flywheel.views.floor.app import FloorApp, settle
from flywheel.views.floor.source import Source
from tests.real.browser import browser_page

HERE = Path(__file__).parent


def flywheel(*words: str | Path, scratch: Path) -> None:
    env = os.environ | {"XDG_STATE_HOME": str(scratch / "state")}
    argv = [sys.executable, "-m", "flywheel", *words]
    subprocess.run(argv, env=env, check=True, stdout=subprocess.DEVNULL)


def rewind(paths: Paths) -> int:
    """Go back to where the merge queue has just turned a unit down, and return that time."""
    events = list(Reader(paths.home).events())
    end = next(index for index, event in enumerate(events) if event.kind == "rebased") + 1
    log = paths.home / "events.jsonl"
    kept = "".join(log.read_text().splitlines(keepends=True)[:end])
    log.write_text(kept.replace(sys.executable, "python"))
    for run in paths.runs.glob("*.jsonl"):  # each stream ends at its last edit
        lines = run.read_bytes().splitlines(keepends=True)
        edits = [number for number, line in enumerate(lines, 1) if b'"Write"' in line]
        run.write_bytes(b"".join(lines[: max(edits, default=0)]))
        run.with_suffix(".json").unlink()  # or the floor would miss the attempt's supervisor
    return parse_ts(events[end - 1].ts) or 0


async def floor(paths: Paths) -> str:
    app = FloorApp(Source(paths, rewind(paths)))
    async with app.run_test(size=(100, 26)) as pilot:
        await settle(pilot)
        drawing = app.export_screenshot(title="flywheel factory", simplify=True)
    return re.sub(r"@font-face \{.*?\}", "", drawing, flags=re.DOTALL)  # they are on the web


def require_no_paths(shown: str, scratch: Path) -> None:
    if found := [path for path in (str(scratch), sys.prefix) if path in shown]:
        raise SystemExit(f"a picture would show {found[0]}")


def main(scratch: Path) -> None:
    root, report = scratch / "tally", scratch / "report.html"
    flywheel("demo", root, scratch=scratch)
    flywheel("report", "--dir", root, "--out", report, scratch=scratch)
    drawing = anyio.run(floor, Paths(root))
    require_no_paths(drawing, scratch)
    with browser_page(1000, 1000) as page:
        page.goto(report.as_uri())
        require_no_paths(page.inner_text("body"), scratch)
        graph = page.locator("#graph").bounding_box()
        top = {"x": 0, "y": 0, "width": 1000, "height": graph["y"] + graph["height"] + 15}
        page.screenshot(path=HERE / "report.png", clip=top, full_page=True)
        page.goto("about:blank")
        page.set_content(f'<body style="margin: 0">{drawing}')
        page.locator("svg").screenshot(path=HERE / "floor.png", omit_background=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
