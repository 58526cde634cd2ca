"""Time the review page on 100,000 images, from a key or click to the frame that shows its result.

python tools/bench_review.py FOLDER PHOTOS [--store STORE]

FOLDER and PHOTOS are as for bench_report.py. The rows are Tiny-ImageNet's, each several times over with noise.
Categories are merged until one holds a third of them, as the empty frames of a survey do.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import streams
from bench_report import lend_photos
from playwright.sync_api import Page, sync_playwright

import fac

IMAGES, SESSIONS, REPEATS = 100_000, 4, 8
NOISE = 0.7  # as a share of the features' deviation

# Resolves to the milliseconds from the next key or click to the frame after that in which the text has changed.
WATCH = """(selector) => {
    const read = () => document.querySelector(selector)?.outerHTML.replace(/ aria-busy="\\w+"| inert=""/, "");
    const before = read();
    let start;
    const begin = () => { start ??= performance.now(); };
    for (const kind of ["keydown", "click"]) addEventListener(kind, begin, {capture: true, once: true});
    window.shown = (async () => {
        while (!start || !read() || read() === before) {
            if (performance.now() - start > 30000) throw new Error(`nothing has changed: ${before}`);
            await new Promise(requestAnimationFrame);
        }
        await new Promise(requestAnimationFrame);
        return performance.now() - start;
    })();
}"""
SCROLL = """async (start) => {
    const [grid, frames] = [document.querySelector(".grid"), []];
    grid.scrollTop = start;
    let last = await new Promise(requestAnimationFrame);
    while (frames.length < 300) {
        grid.scrollTop += 40;
        const now = await new Promise(requestAnimationFrame);
        frames.push(now - last);
        last = now;
    }
    return frames;
}"""


def build(store: Path, folder: Path, photos: Path) -> None:
    stream = streams.pooled(streams.Data.load(folder / "tiny.npz", validation=False))
    first, later = stream.sessions
    random = np.random.default_rng(0)
    drawn = (first + later).take(random.integers(len(first.truth) + len(later.truth), size=IMAGES - len(first.truth)))
    noise = NOISE * drawn.features.std() * random.standard_normal(drawn.features.shape, np.float32)
    sessions = [first, *replace(drawn, features=drawn.features + noise).dealt(SESSIONS)]
    streams.imported(replace(stream, sessions=sessions), store)
    lend_photos(store, photos)
    fac.discover(store=store)
    review, merged = fac.Review(store=store), 0
    for category, size in Counter(row.category for row in fac.export("all", store=store).rows).items():
        if merged < IMAGES / 3:
            review.decide("merge", category, 0)
            merged += size


def measure(page: Page, address: str) -> dict[str, list[float]]:
    times: dict[str, list[float]] = defaultdict(list)

    def timed(title: str, act: Callable[[], object], selector: str = "[role=status]") -> None:
        page.wait_for_timeout(1000)  # as a person looks before acting
        page.evaluate(WATCH, selector)
        act()
        times[title].append(page.evaluate("window.shown"))

    def key(name: str) -> Callable[[], None]:
        return lambda: page.keyboard.press(name)

    page.goto(f"{address}#show=unnamed&sort=largest")
    for turn in range(REPEATS):
        page.locator(".card input").first.fill("abcdefgh"[turn] * 6)
        timed("Name a category", key("Enter"))
    usual = page.locator(".card").first.get_attribute("data-category")
    for size, category in [("a usual category", usual), ("the largest", 0)]:
        page.goto(f"{address}#category={category}&only=unchecked")
        page.locator(".sheet .tile").first.wait_for()
        for _ in range(REPEATS):
            page.keyboard.press("Home")
            timed(f"Move a tile out of {size}", key("3"))
            timed(f"Undo that, in {size}", key("u"))
            timed(f"Redo that, in {size}", key("Shift+U"))
    for turn in range(REPEATS):
        for _ in range(10 + turn):  # so that each says something else
            page.keyboard.press("PageDown")
        timed("Accept ten screens or more of the largest", key("r"))
    start = page.locator(".grid").evaluate("(grid) => grid.scrollTop")
    times["A frame, scrolling the largest as its thumbnails are made"] = page.evaluate(SCROLL, start)
    times["A frame, scrolling it again"] = page.evaluate(SCROLL, start)

    page.goto(f"{address}#tab=questions&kind=doubt")
    page.locator(".question").wait_for()
    for _ in range(REPEATS):
        timed("An answer, or its preview", key("3"), ".dialog, [role=status]")
        if page.locator(".dialog").count():
            timed("Go ahead from a preview", key("Enter"))
    for _ in range(REPEATS):
        timed("Junk, to the next question", key("j"), ".question .lead")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--store", type=Path, help="where to keep the store for another time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        kept = options.store or Path(folder, "kept")
        if not kept.exists():
            kept.mkdir()
            build(kept, options.folder, options.photos)
        store = shutil.copytree(kept, Path(folder, "store"))
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        command = [sys.executable, "-m", "fac", "review", "--store", str(store)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                address = server.stdout.readline().split()[-1]
                page.goto(address)
                page.locator(".card").first.wait_for()
                print(f"{page.locator('.card').count()} categories; open after {time.perf_counter() - start:.1f} s\n")
                times = measure(page, address)
            finally:
                server.kill()
    print("| Milliseconds | Median | Slowest |\n|---|---:|---:|")
    for title, each in times.items():
        print(f"| {title} | {np.median(each):.0f} | {max(each):.0f} |")


if __name__ == "__main__":
    main()
