"""Make the README's picture from the report that fac demo has written.

python tools/draw_demo.py fac-demo/report.html docs/demo.png
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright


def main() -> None:
    report, picture = map(Path, sys.argv[1:])
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 760})
        page.goto(report.resolve().as_uri())
        page.wait_for_selector(".cards img")
        page.evaluate("Promise.all([...document.images].slice(0, 20).map((image) => image.decode()))")
        Image.open(io.BytesIO(page.screenshot())).save(picture, optimize=True)


if __name__ == "__main__":
    main()
