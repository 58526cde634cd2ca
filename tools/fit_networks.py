"""Fit the networks of the default method, and write them as JSON.

python tools/fit_networks.py FOLDER... --out fac/methods/mixture/networks.json
python tools/fit_networks.py FOLDER... --out all.json --leave-out fish,sound --out-without others.json
python tools/fit_networks.py FOLDER... --out fac/methods/mixture/networks.json --only-discount

Every .npz in the folders is a data set, as `fitting.data_sets` describes. Problems are drawn from them, and the search
is run on each with its truth at hand, which tells what every decision should have been. That is done in rounds, each
with the networks of the round before, so that they meet the states to which their own mistakes lead (DAgger; Ross,
Gordon and Bagnell, 2011). The data sets that are left out have no part in the networks of any round but the last.

The discount on confidence is fitted after the rounds, on problems of its own. When the package's own file is written,
the predictors are recorded for tests/test_fitted_models.py.
"""

import argparse
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

import joblib
import msgspec
import numpy as np
from fitting.data_sets import DataSet, loaded
from fitting.discount import fit_discount, report_discount
from fitting.examples import Examples, discount_examples, examples_of
from fitting.probes import record
from fitting.simulation import draw, draw_with_rare_classes
from fitting.training import fit

from fac.compute.engines import CpuEngine
from fac.methods.mixture.network import FILE, Networks
from fac.methods.mixture.search import Search

ROUNDS = (150, 300, 700, 1500, 1400, 2400)  # problems
SETTINGS = {
    "merge": {"widths": (96, 48), "decay": 2e-4, "noise": 0.2, "global_noise": 0.6, "passes": 10},
    "keep": {"widths": (48, 24), "decay": 8e-4, "noise": 0.25, "global_noise": 0.6, "passes": 16},
    "confidence": {"widths": (48, 24), "decay": 1e-4, "noise": 0.12, "global_noise": 0.4, "passes": 7},
}
DISCOUNT_SEEDS = [(100, each) for each in range(1600)]
DIGITS = 4

Seed = tuple[int, int]
Solved = tuple[tuple[str, ...], dict[str, Examples]]  # a problem's data sets, and its examples by network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--leave-out", type=lambda names: names.split(","), default=[])
    parser.add_argument("--out-without", type=Path, help="for the networks that never saw the sets left out")
    parser.add_argument("--rounds", type=int, nargs="+", default=ROUNDS, help="how many problems each draws")
    parser.add_argument("--examples", type=Path, help="a folder that keeps each round's examples, to go on from")
    parser.add_argument("--only-discount", action="store_true", help="keep the other networks that --out has")
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    paths = tuple(sorted(path for folder in options.folders for path in folder.glob("*.npz")))

    if options.only_discount:
        final = without = Networks.from_json(options.out.read_bytes())
    else:
        without, solved = fit_in_rounds(paths, options)
        final = fit_all(solved, ()) if options.leave_out else without

    solver = partial(solve_for_discount, paths, options.leave_out, without)
    solved = solve_all("discount", solver, DISCOUNT_SEEDS, options)
    without = without._replace(discount=fit_discount(select_examples(solved, "discount", options.leave_out)))
    if held_out := [examples["discount"] for sources, examples in solved if set(sources) & set(options.leave_out)]:
        print("On the data sets left out,", *report_discount(without.discount, held_out), sep="\n")
    if options.out_without:
        write(without, options.out_without)
    write(final._replace(discount=fit_discount(select_examples(solved, "discount", ()))), options.out)
    if options.out.samefile(FILE):
        for name in ["discount"] if options.only_discount else Networks._fields:
            record(name)


def fit_in_rounds(paths: tuple[Path, ...], options: argparse.Namespace) -> tuple[Networks, list[Solved]]:
    """The last round's networks, which lack the data sets left out, and the problems that they were fitted to."""
    networks, solved = None, []
    for number, count in enumerate(options.rounds):
        seeds = [(number, each) for each in range(count)]
        found = solve_all(f"round-{number}", partial(solve, paths, options.leave_out, networks), seeds, options)
        solved = found + (solved if number > 1 else [])  # the first round's search followed the truth
        networks = fit_all(solved, options.leave_out)
        print(f"round {number}: {len(solved):,} problems", flush=True)
    return networks, solved


def solve_all(
    name: str, solver: Callable[[Seed], Solved], seeds: Sequence[Seed], options: argparse.Namespace
) -> list[Solved]:
    """In parallel, unless the folder of examples has them under this name."""
    kept = options.examples and options.examples / f"{name}.joblib"
    if kept and kept.exists():
        return joblib.load(kept)
    found = joblib.Parallel(options.jobs, batch_size=10)(map(joblib.delayed(solver), seeds))
    if kept:
        joblib.dump(found, kept)
    return found


def solve(paths: tuple[Path, ...], left_out: Collection[str], networks: Networks | None, seed: Seed) -> Solved:
    random = np.random.default_rng(seed)
    problem = draw(*choose_data_sets(paths, left_out, random), random)
    return problem.sources, examples_of(problem, networks, random)


def solve_for_discount(paths: tuple[Path, ...], left_out: Collection[str], networks: Networks, seed: Seed) -> Solved:
    """Every second problem has rare classes. The search runs as it does for a user."""
    random = np.random.default_rng(seed)
    problem = (draw_with_rare_classes if seed[1] % 2 else draw)(*choose_data_sets(paths, left_out, random), random)
    if len(problem.observed.unlabelled) < 10:
        return (), {}
    evidence = Search(networks=networks, engine=CpuEngine())(problem.observed, random)
    examples = discount_examples(evidence, problem.truth, networks.confidence, np.random.default_rng(seed))
    return problem.sources, {"discount": examples}


def choose_data_sets(
    paths: tuple[Path, ...], left_out: Collection[str], random: np.random.Generator
) -> tuple[DataSet, list[DataSet]]:
    """One for a problem, and those that may be mixed in. One with more classes, or with structure, is the likelier."""
    sets = loaded(paths)
    chances = np.array([len(np.unique(data.classes)) ** 0.25 * (1 + 0.5 * data.has_structure) for data in sets])
    data = sets[random.choice(len(sets), p=chances / chances.sum())]
    return data, [other for other in sets if other.name not in (data.name, *left_out)]


def select_examples(solved: Sequence[Solved], name: str, left_out: Collection[str]) -> list[Examples]:
    return [examples[name] for sources, examples in solved if name in examples and not set(sources) & set(left_out)]


def fit_all(solved: Sequence[Solved], left_out: Collection[str]) -> Networks:
    """All but the discount, which the search does not use."""
    networks = {name: fit(select_examples(solved, name, left_out), **settings) for name, settings in SETTINGS.items()}
    return Networks(**networks, discount=None)


def write(networks: Networks, path: Path) -> None:
    rounded = np.vectorize(lambda number: float(f"{number:.{DIGITS}g}"), otypes=[float])
    stored = {
        name: {"names": network.names, "arrays": [rounded(array).tolist() for array in network.arrays]}
        for name, network in networks._asdict().items()
    }
    path.write_bytes(msgspec.json.encode(stored) + b"\n")


if __name__ == "__main__":
    main()
