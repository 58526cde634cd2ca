"""Measure a method's accuracy, calibration and stability on cached features, and print Markdown tables.

python tools/bench_discovery.py FOLDER [STUDY ...] [--validation] [--set NAME=VALUE]

FOLDER holds data sets as streams.py describes them. One whose name ends in _adapted comes from a
backbone tuned on its disjoint stream's session 0, and is used for that stream alone.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from inspect import cleandoc
from itertools import permutations, product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import streams
import studies
from joblib import Parallel, delayed
from streams import Data, Runner, Stream
from studies import Figures

from fac.evaluation.scoring import Score

T = TypeVar("T")
Rows = Iterator[tuple[str, Figures]]

ABLATIONS: list[dict[str, object]] = [
    {},
    {"metric": "plain"},
    {"clusterer": "kmeans"},
    {"counter": "merge-distance", "clusterer": "kmeans"},
    {"counter.anchor": 0},
    {"counter.smoothing": 0, "clusterer.smoothing": 0},
    {"counter.ceiling": 1000, "clusterer.ceiling": 1000},
    {"clusterer.fineness": 1, "clusterer.trials": 0},
    {"clusterer.refinements": 0},
    {"splitter.passes": 1},
    {"head.width": 0},
    {"head": "linear"},
]


def ablation(sets: Mapping[str, Data], run: Runner) -> Rows:
    """Means over the data sets, with one part changed."""
    disjoint = [streams.disjoint(data).told() for data in sets.values()]
    recurring = [streams.recurring(data) for data in _frozen(sets).values()]
    for change in ABLATIONS:
        runner = replace(run, settings={**run.settings, **change})
        scores = list(_each(_score, disjoint + recurring, runner))
        told, untold = scores[: len(disjoint)], scores[len(disjoint) :]
        figures = {"Disjoint": np.mean([s.last for s in told]), "Count error": np.mean([s.count_error for s in told])}
        figures |= {"Recurring": np.mean([s.last for s in untold])}
        yield " ".join(f"`{name}={value}`".lower() for name, value in change.items()) or "As it is", figures


def shifts(sets: Mapping[str, Data], run: Runner) -> Rows:
    """50 labelled classes of one data set, then a session of 3, 50 or 200 classes of another."""
    large = {name: data for name, data in _frozen(sets).items() if len(data.order) >= 200}
    for (first, second), count in product(permutations(large, 2), (3, 50, 200)):
        stream = streams.across([large[first], large[second]], [50, count])
        told, untold = _each(_score, [stream.told(), stream], run)
        figures = {"Found, `--novel-only`": told.found[0], "Found, told nothing": untold.found[0]}
        yield f"{first}, then {count} of {second}", figures | {"Accuracy on them": untold.new or 0}


def _score(stream: Stream, run: Runner) -> Score:
    return run(stream).score


def _each(measure: Callable[[Any, Runner], T], inputs: Iterable[object], run: Runner) -> Iterator[T]:
    return Parallel(n_jobs=-1, return_as="generator")(delayed(measure)(one, run) for one in inputs)


def _frozen(sets: Mapping[str, Data]) -> dict[str, Data]:
    return {name: data for name, data in sets.items() if not name.endswith("_adapted")}


def print_table(title: str | None, rows: Iterable[tuple[str, Figures]], *, mean: bool) -> None:
    def line(name: str, cells: Iterable[object]) -> None:
        print(
            "|", " | ".join([name, *(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells)]), "|", flush=True
        )

    print(f"\n{cleandoc(title or '')}\n")
    seen: list[list[float]] = []
    for name, figures in rows:
        if not seen:
            line("", figures)
            line("---", ["---:"] * len(figures))
        seen.append(list(figures.values()))
        line(name, seen[-1])
    if mean and seen:
        line("**Mean**", np.mean(seen, 0).tolist())


def main() -> None:
    by_data, overall = studies.DISJOINT | studies.OTHERS, {"shifts": shifts, "ablation": ablation}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"by default all: {', '.join(by_data | overall)}")
    parser.add_argument("--data", nargs="+", metavar="NAME", help="only these data sets")
    parser.add_argument("--method", default=Runner.method)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--validation", action="store_true", help="test on held-out training rows; use this to tune")
    options = parser.parse_args()
    if strays := set(options.studies) - (by_data | overall).keys():
        parser.error(f"unknown study {min(strays)}")
    names = options.data or sorted(path.stem for path in options.folder.glob("*.npz"))
    sets = {name: Data.load(options.folder / f"{name}.npz", validation=options.validation) for name in names}
    run = Runner(options.method, dict(pair.split("=", 1) for pair in options.set), options.seed)

    for name in options.studies or by_data | overall:
        if name in overall:
            print_table(overall[name].__doc__, overall[name](sets, run), mean=False)
        else:
            study, chosen = by_data[name], sets if name in studies.DISJOINT else _frozen(sets)
            print_table(study.__doc__, zip(chosen, _each(study, chosen.values(), run), strict=True), mean=True)


if __name__ == "__main__":
    main()
