"""Measure ``extract --fixed-camera`` against plain extraction, from a survey's photos, and print Markdown tables.

    python tools/bench_cameras.py MANIFEST

MANIFEST has the columns ``path``, ``truth``, ``group``, ``site`` and ``deployment``. Its empty frames are "empty".
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bench_discovery import print_table
from studies import Figures

import fac

Frames = list[dict[str, str]]


def extracted(folder: Path, space: str, deployments: list[Frames], *, label_empty: bool = True) -> None:
    """The first is labelled. Features that another space of the store has are not made again."""
    for session, frames in enumerate(deployments):
        manifest = folder / f"{session}.csv"
        with manifest.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, [*frames[0], "label"])
            writer.writeheader()
            for frame in frames:
                has_label = session == 0 and (label_empty or frame["truth"] != "empty")
                writer.writerow(frame | {"label": frame["truth"] * has_label})
        fixed = space.startswith("fixed")
        fac.extract(manifest, session, store=folder / "store", space=space, adapt=False, fixed_camera=fixed)


def scored(store: Path, space: str) -> Figures:
    """On the frames without a label, as exported at the end."""
    fac.discover(store=store, space=space, run=space)
    result = fac.evaluate(store=store, run=space)
    rows = [row for row in fac.export("all", store=store, run=space).rows if row.status != "labelled"]
    is_empty = np.array([row.columns["truth"] == "empty" for row in rows])
    called_empty = np.array([row.name == "empty" for row in rows])
    return {
        "Accuracy": result.last,
        "Known": result.old or 0,
        "Found": sum(result.found),
        "New classes": sum(result.true),
        "Empty frames called so": 100 * called_empty[is_empty].mean(),
        "Animals called empty": 100 * called_empty[~is_empty].mean(),
    }


def comparison(folder: Path, deployments: list[Frames]) -> Iterator[tuple[str, Figures]]:
    for first in range(len(deployments)):
        for kind in ("plain", "fixed"):
            extracted(folder, f"{kind}-{first}", deployments[first:] + deployments[:first])
            yield f"{kind}, from deployment {first}", scored(folder / "store", f"{kind}-{first}")
    extracted(folder, "fixed-unlabelled", deployments, label_empty=False)
    yield "fixed, with no empty frame labelled", scored(folder / "store", "fixed-unlabelled")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    manifest = parser.parse_args().manifest.resolve()
    with manifest.open(encoding="utf-8-sig", newline="") as file:
        frames = [row | {"path": str(manifest.parent / row["path"])} for row in csv.DictReader(file)]
    numbers = sorted({frame["deployment"] for frame in frames})
    deployments = [[frame for frame in frames if frame["deployment"] == number] for number in numbers]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for kind in ("plain", "fixed"):
            fac.extract(frames[0]["path"], 1, store=folder / kind, adapt=False)  # so that imports are not timed
            start = time.perf_counter()
            extracted(folder, f"{kind}-0", deployments)
            print(f"{kind}: {time.perf_counter() - start:.1f} s for {len(frames)} frames", flush=True)
        print_table(scored.__doc__, comparison(folder, deployments), mean=False)


if __name__ == "__main__":
    main()
