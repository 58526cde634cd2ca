"""Time a report of 550 categories with photos, and how long a browser takes to show it.

python tools/bench_report.py FOLDER PHOTOS

FOLDER is as for bench_discovery.py. Its rows are shown with the files of PHOTOS in turn, each under
a hash of its own, so that every thumbnail has to be made.
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import streams
from playwright.sync_api import sync_playwright

import fac
from fac.core.progress import silent
from fac.sources.folders import list_folder
from fac.sources.hashing import hash_files
from fac.store.root import Store


def lend_photos(store: Path, folder: Path) -> None:
    photos = cycle(hash_files(list_folder(folder)[0], [], silent)[0])
    for session in Store(store).existing_space(None).sessions():
        pairs = zip(session.items(), photos, strict=False)
        session.write([replace(item, path=photo.path, stamp=photo.stamp) for item, photo in pairs], [])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("photos", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        store = Path(folder)
        streams.imported(streams.eleven_sessions(options.folder), store)
        lend_photos(store, options.photos)
        fac.discover(store=store, k=50, novel_only=True)
        for when in ("first", "again"):
            start = time.perf_counter()
            made = fac.report(store / "report.html", store=store)
            print(
                f"{when}: {time.perf_counter() - start:.1f} s, {made.bytes / 1e6:.1f} MB, "
                f"{made.categories} categories, {made.thumbnails:,} thumbnails"
            )
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(Path(made.out).as_uri())
        page.locator(".cards img").first.evaluate("(image) => image.decode()")
        print(f"opens in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
