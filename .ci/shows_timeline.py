"""Fail unless the given page draws its timeline in Chromium."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    page.wait_for_selector("canvas[data-drawn]")
