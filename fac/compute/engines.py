"""k-means and neighbour search on each kind of hardware. faiss and torch are imported late."""

import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from fac.compute.arrays import HOST, Backend, slices, to_numpy
from fac.compute.lloyd import fits_at_once, lloyd_together
from fac.compute.threads import side_by_side
from fac.core.errors import FacError, unknown

# Above this many rows a CPU searches only the nearest cells of an index. docs/speed.md has the measurement.
MOST_SEARCHED_EXACTLY = 16_000
_CELLS_SEARCHED = 16
_PRODUCTS_AT_ONCE, _ROWS_AT_ONCE = 1 << 24, 256

Pair = tuple[np.ndarray, np.ndarray]


class Engine(Protocol):
    @property
    def device(self) -> str:
        """Where the parts that use torch are to run."""

    @property
    def backend(self) -> Backend: ...

    def lloyd(self, rows: np.ndarray, centres: np.ndarray, iterations: int) -> Pair:
        """Run k-means from (starts, k, d) centres. Returns (starts, n) clusters, and squared distances to them."""

    def nearest(self, rows: np.ndarray, k: int) -> Pair:
        """(n, k): the rows with the largest inner products with each, itself included, largest first; and those."""


class CpuEngine:
    """NumPy for a usual session, where its matrix products are the faster, and faiss for a large one."""

    device, backend = "cpu", HOST

    def lloyd(self, rows: np.ndarray, centres: np.ndarray, iterations: int) -> Pair:
        if fits_at_once(len(rows), centres.shape[1]):
            return lloyd_together(rows, centres, iterations)
        return faiss_lloyd(rows, centres, iterations)

    def nearest(self, rows: np.ndarray, k: int) -> Pair:
        return approximate_nearest(rows, k) if len(rows) > MOST_SEARCHED_EXACTLY else exact_nearest(rows, k)


class FaissGpuEngine:
    def __init__(self) -> None:
        import faiss

        # faiss.Kmeans(gpu=True) would take every card, and allocate anew for each clustering.
        self._gpu = faiss.StandardGpuResources()
        self.device = "cuda" if _torch_sees_gpu() else "cpu"
        self.backend = Backend("cuda") if self.device == "cuda" else HOST

    def lloyd(self, rows: np.ndarray, centres: np.ndarray, iterations: int) -> Pair:
        return faiss_lloyd(rows, centres, iterations, self._gpu)

    def nearest(self, rows: np.ndarray, k: int) -> Pair:
        import faiss

        products, found = faiss.knn_gpu(self._gpu, rows, rows, k, metric=faiss.METRIC_INNER_PRODUCT, device=0)
        return found, products


@dataclass(frozen=True)
class TorchEngine:
    device: str = "cpu"

    @property
    def backend(self) -> Backend:
        return Backend(self.device)

    def lloyd(self, rows: np.ndarray, centres: np.ndarray, iterations: int) -> Pair:
        return lloyd_together(self.backend.put(rows), self.backend.put(centres), iterations)

    def nearest(self, rows: np.ndarray, k: int) -> Pair:
        points = self.backend.put(rows)
        tops = [(points[part] @ points.T).topk(k) for part in _blocks(rows)]
        return np.vstack([to_numpy(top.indices) for top in tops]), np.vstack([to_numpy(top.values) for top in tops])


def exact_nearest(rows: np.ndarray, k: int, among: np.ndarray | None = None) -> Pair:
    found, products = np.empty((len(rows), k), np.int64), np.empty((len(rows), k), rows.dtype)
    others = rows if among is None else among
    gram = _gram(rows) if among is None and len(rows) ** 2 <= _PRODUCTS_AT_ONCE else None

    def search(part: slice) -> None:
        every = rows[part] @ others.T if gram is None else gram[part]
        found[part] = _largest(every, k)
        products[part] = np.take_along_axis(every, found[part], 1)

    side_by_side(search, slices(len(rows), min(_ROWS_AT_ONCE, max(_PRODUCTS_AT_ONCE // len(others), 1))))
    return found, products


def _largest(values: np.ndarray, k: int) -> np.ndarray:
    """The columns of each row's k largest values, largest first."""
    count, width = values.shape
    if size := width // (groups := 4 * k + 64):
        # The k-th largest of some groups' maxima is a bar that at least k values pass, and few more unless they tie.
        bars = np.partition(values[:, : size * groups].reshape(count, size, groups).max(1), -k, 1)[:, [-k]]
        rows, columns = np.divmod(np.flatnonzero(values >= bars), width)
        passed = np.bincount(rows, minlength=count)
        if k <= passed.min() and passed.max() <= groups:
            finalists, starts = np.full((count, passed.max()), np.inf), passed.cumsum() - passed
            finalists[rows, np.arange(len(rows)) - starts[rows]] = -values[rows, columns]
            return columns[starts[:, None] + np.argsort(finalists, kind="stable")[:, :k]]
    best = np.sort(np.argpartition(values, -k, 1)[:, -k:])
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(values, best, 1), kind="stable"), 1)


def _gram(rows: np.ndarray) -> np.ndarray:
    gram = np.empty((len(rows), len(rows)), rows.dtype)

    def fill(part: slice) -> None:
        np.matmul(rows[part], rows[part.start :].T, out=gram[part, part.start :])
        gram[part.stop :, part] = gram[part, part.stop :].T

    side_by_side(fill, slices(len(rows), _ROWS_AT_ONCE))
    return gram


def approximate_nearest(rows: np.ndarray, k: int) -> Pair:
    import faiss

    width, cells = rows.shape[1], int(2 * len(rows) ** 0.5)
    index = faiss.IndexIVFFlat(faiss.IndexFlatIP(width), width, cells, faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid, index.cp.max_points_per_centroid, index.nprobe = 1, 64, _CELLS_SEARCHED
    index.train(rows)
    index.add(rows)
    # The rows of one cell search the same cells, which then stay in the processor's cache.
    order = np.argsort(index.quantizer.assign(rows, 1)[:, 0], kind="stable")
    found, products = np.empty((len(rows), k), np.int64), np.empty((len(rows), k), np.float32)
    for part in slices(len(rows)):
        products[order[part]], found[order[part]] = index.search(rows[order[part]], k)
    if (short := found[:, -1] < 0).any():  # their cells held fewer than k rows
        found[short], products[short] = exact_nearest(rows[short], k, rows)
    return found, products


def faiss_lloyd(rows: np.ndarray, centres: np.ndarray, iterations: int, gpu: Any = None) -> Pair:
    import faiss

    ends, (_, k, width) = [], centres.shape
    for start in centres:
        # The point limits turn off faiss's silent subsampling and its warning about small clusters.
        kmeans = faiss.Kmeans(width, k, niter=iterations, min_points_per_centroid=1, max_points_per_centroid=len(rows))
        if gpu is not None:
            kmeans.index = faiss.index_cpu_to_gpu(gpu, 0, kmeans.index)
        kmeans.train(rows, init_centroids=np.ascontiguousarray(start, np.float32))
        ends.append(kmeans.assign(rows))
    return np.stack([clusters for _, clusters in ends]), np.stack([distances for distances, _ in ends])


def choose_engine(device: str = "auto") -> Engine:
    """A CUDA card if there is one, through faiss where its build allows; otherwise the CPU."""
    if device not in ("auto", "cpu", "cuda"):
        raise unknown("device for clustering", device, ("auto", "cpu", "cuda"))
    # On macOS, faiss and torch crash when they share a process, and photos need torch.
    has_faiss = sys.platform != "darwin" and find_spec("faiss") is not None
    # Without a driver there is no need to spend seconds on imports to ask.
    if device == "cuda" or (device == "auto" and shutil.which("nvidia-smi")):
        if has_faiss and _faiss_sees_gpu():
            return FaissGpuEngine()
        if _torch_sees_gpu():
            return TorchEngine("cuda")
        if device == "cuda":
            raise FacError("no CUDA GPU was found; leave out --device, or use --device cpu")
    return CpuEngine() if has_faiss else TorchEngine()


def _blocks(rows: np.ndarray) -> list[slice]:
    return slices(len(rows), max(4 * _PRODUCTS_AT_ONCE // len(rows), 1))


def _faiss_sees_gpu() -> bool:
    import faiss

    return faiss.get_num_gpus() > 0


def _torch_sees_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
