"""Measure the default on the photos of fixed cameras, and print Markdown tables.

    python tools/bench_cameras.py orders MANIFEST [BACKBONE:PRECISION ...]
    python tools/bench_cameras.py settings MANIFEST
    python tools/bench_cameras.py speed MANIFEST

MANIFEST has the columns ``path``, ``truth``, ``group`` and ``site``, and for the first two ``season``, which orders its
batches. Its empty frames are "empty". The backbone is not adapted, so that each photo is embedded once for all orders.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench_discovery import print_table
from PIL import Image
from scipy.optimize import linear_sum_assignment
from studies import Figures

import fac

Frames = list[dict[str, str]]
Rows = Iterator[tuple[str, Figures]]

TIMED = 120  # frames
ENLARGED = (1, 4, 8)  # times their own size


def written(path: Path, frames: Frames) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(frames[0]))
        writer.writeheader()
        writer.writerows(frames)
    return path


def seasons_of(frames: Frames) -> list[Frames]:
    return [[frame for frame in frames if frame["season"] == name] for name in sorted({f["season"] for f in frames})]


def scored(store: Path, space: str, seasons: list[Frames], *, label_empty: bool = True, **options: str) -> Figures:
    """The first season is labelled. Each new category stands for at most one new class."""
    for session, frames in enumerate(seasons):
        chosen = [frame for frame in frames if session or label_empty or frame["truth"] != "empty"]
        manifest = written(store.parent / f"{session}.csv", [f | {"label": f["truth"] * (not session)} for f in chosen])
        fac.extract(manifest, session, store=store, space=space, adapt=False, **options)
    fac.discover(store=store, space=space, run=space)
    rows = [row for row in fac.export("all", store=store, run=space).rows if row.status != "labelled"]
    names, truth = np.array([(row.name, row.columns["truth"]) for row in rows]).T
    is_sure = np.array([row.status == "confident" for row in rows])
    known = sorted({"empty", *(frame["truth"] for frame in seasons[0])})
    found, new = np.setdiff1d(names, known), np.setdiff1d(truth, known)
    shared = (names[:, None] == found).T.astype(int) @ (truth[:, None] == new)
    return {
        "Right": 100
        * ((names == truth).sum() + shared[linear_sum_assignment(shared, maximize=True)].sum())
        / len(rows),
        "Known": 100 * (names == truth)[np.isin(truth, known)].mean(),
        "Found": float(len(found)),
        "Animals called empty": 100 * (names == "empty")[truth != "empty"].mean(),
        "Confidently": 100 * ((names == "empty") & is_sure)[truth != "empty"].mean(),
        "Empty frames called so": 100 * (names == "empty")[truth == "empty"].mean(),
    }


def orders(folder: Path, frames: Frames, backbones: list[str]) -> Rows:
    """Each season is labelled in turn."""
    seasons = seasons_of(frames)
    for number, pair in enumerate(backbones):
        options = dict(zip(("backbone", "precision"), pair.split(":"), strict=True))
        for first in range(len(seasons)):
            turned = seasons[first:] + seasons[:first]
            yield f"{pair}, season {first}", scored(folder / f"store-{number}", f"from-{first}", turned, **options)


def settings(folder: Path, frames: Frames, _: list[str]) -> Rows:
    """Other settings of the camera, and less that is known of its frames. The first season is labelled."""
    firsts = list({frame["group"]: frame for frame in reversed(frames)}.values())[::-1]
    yield "Single frames", scored(folder / "single", "default", seasons_of(firsts))
    bare = [frame | {"group": "", "site": ""} for frame in frames]
    yield "No bursts, times or sites", scored(folder / "bare", "default", seasons_of(bare))
    yield "Nor any empty frame labelled", scored(folder / "bare", "animals", seasons_of(bare), label_empty=False)


def speed(folder: Path, frames: Frames, _: list[str]) -> Rows:
    """Seconds to extract, as the best of three, with and without the search for the animal."""
    for factor in ENLARGED:
        copies = [frame | {"path": str(folder / f"{factor}-{row}.jpg")} for row, frame in enumerate(frames[:TIMED])]
        for frame, copy in zip(frames, copies, strict=False):
            image = Image.open(frame["path"])
            image = image.resize((factor * image.width, factor * image.height))
            grain = np.random.default_rng(0).normal(0, 4, (image.height, image.width, 1))  # or it decodes too quickly
            Image.fromarray((np.asarray(image.convert("RGB")) + grain).clip(0, 255).astype(np.uint8)).save(
                copy["path"], quality=90
            )
        manifest, seconds = written(folder / "timed.csv", copies), {False: [], None: []}
        for turn in range(3):
            for flag, times in seconds.items():
                start = time.perf_counter()
                fac.extract(manifest, 1, store=folder / f"{factor}-{turn}-{flag}", adapt=False, fixed_camera=flag)
                times.append(time.perf_counter() - start)
        plain, searched = min(seconds[False]), min(seconds[None])
        name = f"{image.width} x {image.height}, {Path(copies[0]['path']).stat().st_size // 1000} kB"
        yield name, {"Plain": plain, "With the search": searched, "Percent": 100 * searched / plain}


def main() -> None:
    parts = {part.__name__: part for part in (orders, settings, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("backbones", nargs="*", default=["dinov2_vits14:auto"])
    arguments = parser.parse_args()
    manifest, part = arguments.manifest.resolve(), parts[arguments.part]
    with manifest.open(encoding="utf-8-sig", newline="") as file:
        frames = [row | {"path": str(manifest.parent / row["path"])} for row in csv.DictReader(file)]
    with tempfile.TemporaryDirectory() as folder:
        print_table(part.__doc__, part(Path(folder), frames, arguments.backbones), mean=part is orders)


if __name__ == "__main__":
    main()
