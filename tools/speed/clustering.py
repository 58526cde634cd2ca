import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import streams

from fac.compute.engines import choose_engine
from fac.compute.partitions import group_means, renumber_groups
from fac.compute.vectors import l2_normalise
from fac.methods.clustering.kmeans import k_means as our_k_means
from fac.methods.inputs.points import Points
from fac.methods.seeds import Seed
from speed.measure import apart, header, in_turns, row

SETS = ("cub", "cars", "cifar100", "tiny", "plankton")
PEERS = {
    "sklearn": "scikit-learn, 10 starts",
    "fac": "fac, 10 starts",
    "sklearnex": "scikit-learn-intelex, 10 starts",
    "faiss": "faiss's defaults, 1 start",
}


def k_means(options: Namespace) -> None:
    rivals = {name: partial(apart, _timed, name, options.features, options.device) for name in PEERS if find_spec(name)}
    times = in_turns(rivals, options.repeats)
    header("k-means", "Seconds", "Times as fast", "Inertia", "On the worst data set", "Peak MB")
    for name, measured in times.items():
        excess, ratio = measured.result / times["sklearn"].result - 1, times["sklearn"].seconds / measured.seconds
        row(
            PEERS[name],
            f"{measured.seconds:.2f}",
            f"{ratio:.1f}",
            f"{excess.mean():+.2%}",
            f"{excess.max():+.2%}",
            f"{measured.megabytes:.0f}",
        )


def _timed(name: str, folder: Path, device: str) -> tuple[float, np.ndarray]:
    """Over every unlabelled session of the disjoint streams, with the inertia summed for each data set."""
    cluster, seconds, inertias = _clusterer(name, device), 0.0, np.zeros(len(SETS))
    for place, data in enumerate(SETS):
        for batch in streams.disjoint(streams.Data.load(folder / f"{data}.npz", validation=False)).sessions[1:]:
            rows, k = l2_normalise(batch.features), len(np.unique(batch.truth))
            start = time.perf_counter()
            clusters = renumber_groups(cluster(rows, k))
            seconds += time.perf_counter() - start
            inertias[place] += np.square(rows - group_means(rows, clusters)[clusters]).sum(dtype=np.float64)
    return seconds, inertias


def _clusterer(name: str, device: str) -> Callable[[np.ndarray, int], np.ndarray]:
    if name == "fac":
        engine = choose_engine(device)
        return lambda rows, k: our_k_means(Points(rows, engine), k, Seed(0, 0).generator())
    if name == "faiss":
        import faiss

        def with_faiss(rows: np.ndarray, k: int) -> np.ndarray:
            (kmeans := faiss.Kmeans(rows.shape[1], k, min_points_per_centroid=1)).train(rows)
            return kmeans.assign(rows)[1]

        return with_faiss
    kind = __import__(f"{name}.cluster").cluster.KMeans
    return lambda rows, k: kind(k, n_init=10, random_state=0).fit_predict(rows)
