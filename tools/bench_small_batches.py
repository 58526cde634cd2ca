"""What it costs in accuracy to sort small batches beside a sample of the earlier images, and not beside them all.

python tools/bench_small_batches.py FOLDER

FOLDER is as for bench_field.py. The last of a stream's five later sessions comes in six small batches.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from bench_discovery import print_table
from bench_field import Survey, discovered, exported, scored, survey
from studies import Figures

from fac.compute.partitions import renumber_groups
from fac.learner.revisit import scope

BATCHES = 6


def in_small_batches(stream: Survey) -> Survey:
    """Times keep their order, and bursts stay whole."""
    is_last = stream.sessions == stream.sessions.max()
    shuffled = np.random.default_rng(0).permutation(len(is_last))
    bursts = renumber_groups(stream.columns.get("groups", shuffled))
    places = renumber_groups(stream.columns.get("time", shuffled[bursts])[is_last])
    sessions = stream.sessions.clip(max=1)
    sessions[is_last] = 2 + places * BATCHES // (places.max() + 1)
    return replace(stream, sessions=sessions)


def figures(stream: Survey) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as store:
        discovered(stream, Path(store))
        return scored(stream, *exported(stream, Path(store)))


def table(folder: Path) -> Iterator[tuple[str, Figures]]:
    for path, shape in product(sorted(folder.glob("*.npz")), ("commonest", "every second")):
        stream = in_small_batches(survey(path, shape, 0))
        # These collections are too small for fac to sample them by itself.
        scope.is_small_batch = lambda earlier, *_, first=stream.sessions < 2: earlier >= first.sum()
        sampled, whole = figures(stream), figures(replace(stream, sessions=stream.sessions.clip(max=1)))
        columns = ("Sorted", "Found", "Confident and wrong")
        pairs = (((name, whole[name]), (f"{name}, sampled", sampled[name])) for name in columns)
        yield f"{path.stem}, {shape}", dict(cell for pair in pairs for cell in pair)


if __name__ == "__main__":
    print_table(None, table(Path(sys.argv[1])), mean=True)
