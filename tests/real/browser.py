"""The chromium on PATH, kept from the network."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
).split()


@contextmanager
def browser_page(width, height):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        raise RuntimeError("chromium is not on PATH; install it")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_QUIET) as browser,
    ):
        yield browser.new_page(viewport={"width": width, "height": height}, offline=True)
