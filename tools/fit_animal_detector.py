"""Fit the weights in fac/cameras/animal_detector.py, and say how they do on a survey that they were not fitted to.

python tools/fit_animal_detector.py MANIFEST...

Each manifest is a survey, with the columns ``path``, ``truth``, ``group`` and ``site``. Its empty frames are "empty".
Cameras are set to bursts of any length, so each survey is also met with its bursts cut short, and without its sites.
"""

import argparse
import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fitting.probes import record
from sklearn.linear_model import LogisticRegression

from fac.cameras.frames import read_small_frame
from fac.cameras.search import NO_SCENES, Stretch
from fac.cameras.stretches import cut_stretches
from fac.core.types import EMPTY, Item

LENGTHS = (1, 1, 2, 3, 10)  # of the bursts


class Examples(NamedTuple):
    predictors: np.ndarray  # (n, p), with the intercept's last
    has_animal: np.ndarray  # (n,)


def cut_short(items: list[Item], length: int, random: np.random.Generator) -> Iterator[Item]:
    for group in dict.fromkeys(item.group for item in items):
        burst = [item for item in items if item.group == group]
        start = random.integers(max(len(burst) - length, 0) + 1)
        yield from burst[start : start + length]


def examples(manifest: Path) -> dict[str, Examples]:
    with manifest.open(encoding="utf-8-sig") as file:
        items = [
            Item(path, path, truth=row["truth"], group=row["group"], columns={"site": row["site"]})
            for row in csv.DictReader(file)
            if (path := str(manifest.parent / row["path"]))
        ]
    frames = {item.id: read_small_frame(item) for item in items}
    rows: dict[str, list[list[float]]] = {"IN_BURST": [], "AT_SITE": []}
    random = np.random.default_rng(0)
    for length in LENGTHS:
        survey = list(cut_short(items, length, random))
        alone = [replace(item, columns={"site": item.group}) for item in survey]
        for part in [*cut_stretches(survey), *(cut_stretches(alone) if length > 1 else ())]:
            stretch = Stretch(part, np.array([frames[item.id] for item in part]), NO_SCENES)
            for burst in stretch.bursts():
                for frame, seen in zip(burst, stretch.comparisons(burst), strict=False):
                    for name, peaks in zip(rows, [seen.in_burst, seen.at_site], strict=True):
                        rows[name] += [[*peaks, 1, part[frame].truth != EMPTY]] if peaks else []
    return {name: Examples(np.array(table)[:, :-1], np.array(table)[:, -1] > 0) for name, table in rows.items()}


def weights_of(surveys: list[Examples]) -> np.ndarray:
    predictors, has_animal = map(np.concatenate, zip(*surveys, strict=True))
    model = LogisticRegression(C=0.5, max_iter=1000)
    model.fit(predictors[:, :-1], has_animal)
    return np.r_[model.coef_[0], model.intercept_]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifests", nargs="+", type=Path)
    surveys = {manifest: examples(manifest) for manifest in parser.parse_args().manifests}
    for name in ("IN_BURST", "AT_SITE"):
        print(name, "=", tuple(weights_of([survey[name] for survey in surveys.values()]).round(2).tolist()))
        for manifest, survey in surveys.items():
            others = [other[name] for other in surveys.values() if other is not survey]
            for fitted_to, chosen in [("all", [*others, survey[name]]), *([("the others", others)] if others else [])]:
                predictors, has_animal = survey[name]
                is_called_empty = predictors @ weights_of(chosen) < 0
                lost, emptied = is_called_empty[has_animal].mean(), is_called_empty[~has_animal].mean()
                print(f"  {manifest.name}, fitted to {fitted_to}: called empty are {lost:.1%} of animals, ", end="")
                print(f"and {emptied:.1%} of empty frames")
    record("animal")


if __name__ == "__main__":
    main()
