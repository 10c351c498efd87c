"""Take the README's picture from a finished demo:  python -m docs.screenshot demo/group.html."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.goto(Path(sys.argv[1]).absolute().as_uri())
        page.screenshot(path=Path(__file__).parent / "images" / "report.png")
