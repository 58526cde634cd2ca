"""Fit the three networks of the default method, and write them as JSON.

python tools/fit_networks.py FOLDER... --out fac/methods/mixture/networks.json
python tools/fit_networks.py FOLDER... --out all.json --leave-out fish,sound --out-without others.json

Every .npz in the folders is a data set, as `fitting.data_sets` describes. Problems are drawn from them, and the search
is run on each with its truth at hand, which tells what every decision should have been. That is done in rounds, each
with the networks of the round before, so that they meet the states to which their own mistakes lead (DAgger; Ross,
Gordon and Bagnell, 2011). The data sets that are left out have no part in the networks of any round but the last.
"""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path

import joblib
import msgspec
import numpy as np
from fitting.data_sets import loaded
from fitting.examples import Examples, examples_of
from fitting.simulation import draw
from fitting.training import fit

from fac.methods.mixture.network import Networks

ROUNDS = (150, 300, 700, 1500, 1400, 2400)  # problems
SETTINGS = {
    "join": {"widths": (96, 48), "decay": 2e-4, "noise": 0.2, "global_noise": 0.6, "passes": 10},
    "keep": {"widths": (48, 24), "decay": 8e-4, "noise": 0.25, "global_noise": 0.6, "passes": 16},
    "confidence": {"widths": (48, 24), "decay": 1e-4, "noise": 0.12, "global_noise": 0.4, "passes": 7},
}
DIGITS = 4

Solved = tuple[tuple[str, ...], dict[str, Examples]]  # a problem's data sets, and its examples by network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--leave-out", type=lambda names: names.split(","), default=[])
    parser.add_argument("--out-without", type=Path, help="for the networks that never saw the sets left out")
    parser.add_argument("--rounds", type=int, nargs="+", default=ROUNDS, help="how many problems each draws")
    parser.add_argument("--examples", type=Path, help="a folder that keeps each round's examples, to go on from")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    paths = tuple(sorted(path for folder in options.folders for path in folder.glob("*.npz")))

    networks, solved = None, []
    for number, count in enumerate(options.rounds):
        kept = options.examples and options.examples / f"round-{number}.joblib"
        if kept and kept.exists():
            found = joblib.load(kept)
        else:
            jobs = (joblib.delayed(solve)(paths, options.leave_out, networks, (number, each)) for each in range(count))
            found = joblib.Parallel(options.jobs, batch_size=10)(jobs)
            if kept:
                joblib.dump(found, kept)
        solved = found + (solved if number > 1 else [])  # the first round's search followed the truth
        networks = fit_all(solved, options.leave_out)
        if options.out_without:
            write(networks, options.out_without)
        print(f"round {number}: {len(solved):,} problems", flush=True)
    write(fit_all(solved, ()) if options.leave_out else networks, options.out)


def solve(
    paths: tuple[Path, ...], left_out: Collection[str], networks: Networks | None, seed: tuple[int, int]
) -> Solved:
    """A data set with more classes, or with bursts, sites or times, is drawn more often."""
    sets, random = loaded(paths), np.random.default_rng(seed)
    chances = np.array([len(np.unique(data.classes)) ** 0.25 * (1 + 0.5 * data.has_structure) for data in sets])
    data = sets[random.choice(len(sets), p=chances / chances.sum())]
    problem = draw(data, [other for other in sets if other.name not in (data.name, *left_out)], random)
    return problem.sources, examples_of(problem, networks, random)


def fit_all(solved: Sequence[Solved], left_out: Collection[str]) -> Networks:
    usable = [examples for sources, examples in solved if not set(sources) & set(left_out)]
    return Networks(
        *(fit([each[name] for each in usable if name in each], **SETTINGS[name]) for name in Networks._fields)
    )


def write(networks: Networks, path: Path) -> None:
    rounded = np.vectorize(lambda number: float(f"{number:.{DIGITS}g}"), otypes=[float])
    stored = {
        name: {"names": network.names, "arrays": [rounded(array).tolist() for array in network.arrays]}
        for name, network in networks._asdict().items()
    }
    path.write_bytes(msgspec.json.encode(stored) + b"\n")


if __name__ == "__main__":
    main()
