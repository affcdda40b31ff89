"""The chromium on PATH, kept from the network."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync"
).split()


@contextmanager
def browser_page(width, height, **options):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        raise RuntimeError("chromium is not on PATH; install it")
    with sync_playwright() as playwright:
        with playwright.chromium.launch(executable_path=program, args=_QUIET) as browser:
            viewport = {"width": width, "height": height}
            yield browser.new_page(viewport=viewport, offline=True, **options)
