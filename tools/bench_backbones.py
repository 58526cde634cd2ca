"""Which backbone serves discovery best: the default method's accuracy on each, and on each two side by side.

    python tools/bench_backbones.py MANIFEST PHOTOS STORE BACKBONE[=WEIGHTS] ... [--precision int8] [--image-size N]

MANIFEST has sessions, truth and a test set, as the split.csv of fac init does. Each backbone is adapted on session 0.
The figure is Last, told nothing, as the mean of three seeds.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np

import fac
from fac.compute.vectors import l2_normalise
from fac.store.root import Store


def side_by_side(store: Path, names: tuple[str, ...]) -> str:
    """The name of a new space, whose rows are those of the named ones at length 1, joined."""
    spaces = [Store(store).existing_space(name) for name in names]
    joined = "-and-".join(names)
    for session in spaces[0].sessions():
        items = session.items()
        in_each = [space.features(space.session(session.key).items()) for space in spaces]  # in the manifest's order
        arrays = {
            "features": np.hstack(list(map(l2_normalise, in_each))),
            "labels" if session.key == 0 else "truth": [item.label or item.truth for item in items],
            "groups": [item.group for item in items],
            "sites": [item.site for item in items],
        }
        fac.import_features(arrays, session.key, store=store, space=joined, replace=True)
    return joined


def accuracy(store: Path, space: str, seed: int) -> float:
    run = f"{space}-{seed}"
    fac.discover(store=store, space=space, seed=seed, run=run, device="cpu")
    return fac.evaluate(store=store, run=run, device="cpu").last


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("manifest", "photos", "store"):
        parser.add_argument(name, type=Path)
    parser.add_argument("backbones", nargs="+")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--no-adapt", nargs="+", default=[], metavar="BACKBONE", help="those to leave as they are")
    options = parser.parse_args()
    names = []
    for name, _, weights in (text.partition("=") for text in options.backbones):
        where = {"root": options.photos, "store": options.store, "space": name}
        how = {"weights": weights or None, "precision": options.precision, "image_size": options.image_size}
        fac.extract(options.manifest, backbone=name, adapt=name not in options.no_adapt, **how, **where)
        names.append(name)
    for space in [*names, *(side_by_side(options.store, pair) for pair in combinations(names, 2))]:
        print(f"| {space} | {np.mean([accuracy(options.store, space, seed) for seed in range(3)]):.1f} |", flush=True)


if __name__ == "__main__":
    main()
