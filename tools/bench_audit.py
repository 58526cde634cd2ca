"""Measure how often an audit's 95% interval holds the true accuracy, and how wide it is.

python tools/bench_audit.py FOLDER [--draws 2000] [--size 200] [--answers 0]

FOLDER holds the field streams of bench_field.py. Each is sorted, and ``--answers`` questions are answered from the true
classes. Samples are then drawn and scored as `fac audit` does it, with the true classes as the person's answers.
"Whole bursts" is for comparison: it labels every frame of random bursts, and takes them for independent images.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from bench_discovery import print_table
from bench_field import answered, discovered, survey
from studies import Figures

from fac.auditing.figures import FEWEST_OF_A_NAME
from fac.auditing.sampling import confidence_interval, find_unchecked_rows, number_bursts, sample_systematically
from fac.runs.finished_run import FinishedRun


def simulate(is_right: np.ndarray, categories: np.ndarray, bursts: np.ndarray, size: int, draws: int) -> Figures:
    """All three are (n,), for the images that an audit can draw."""

    def holds(sample: np.ndarray, units: np.ndarray, truth: float) -> bool:
        low, high = confidence_interval(is_right[sample], units)
        return low <= truth <= high

    random, truth = np.random.default_rng(0), is_right.mean()
    of_name = {each: is_right[categories == each].mean() for each in np.unique(categories)}
    overall, by_name, naive, widths = [], [], [], []
    for _ in range(draws):
        sample = sample_systematically(categories, bursts, size, random)
        overall.append(holds(sample, bursts[sample], truth))
        widths.append(np.ptp(confidence_interval(is_right[sample], bursts[sample])))
        for category in np.flatnonzero(np.bincount(categories[sample]) >= FEWEST_OF_A_NAME):
            own = sample[categories[sample] == category]
            by_name.append(holds(own, bursts[own], of_name[category]))
        whole = np.argsort(random.permutation(bursts.max() + 1)[bursts])[:size]
        naive.append(holds(whole, np.arange(len(whole)), truth))
    shares = {"True accuracy": truth, "Held": overall, "Width": widths, "Held, by name": by_name, "Whole bursts": naive}
    return {title: 100 * float(np.mean(values)) for title, values in shares.items()}


def measure(path: Path, shape: str, options: argparse.Namespace) -> Figures:
    stream = survey(path, shape, seed=0)
    with tempfile.TemporaryDirectory() as store:
        discovered(stream, Path(store))
        answered(stream, Path(store), options.answers)
        history = FinishedRun(store, None).history()
        items, bursts = history.items(), number_bursts(history)
    assignments = history.assignments
    rows = find_unchecked_rows(assignments)
    categories = assignments.categories[rows]
    names = np.array([assignments.labels[category] for category in categories])
    is_right = names == [f"class{stream.truth[int(items[row].id)]}" for row in rows]
    return simulate(is_right, categories, bursts[rows], options.size, options.draws)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--draws", type=int, default=2000, help="how many audits of each stream")
    parser.add_argument("--size", type=int, default=200, help="how many images each has")
    parser.add_argument("--answers", type=int, default=0)
    options = parser.parse_args()
    streams = product(sorted(options.folder.glob("*.npz")), ("commonest", "every second"))
    print_table(None, ((f"{path.stem}, {shape}", measure(path, shape, options)) for path, shape in streams), mean=True)


if __name__ == "__main__":
    main()
