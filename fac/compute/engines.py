"""Choosing the code for k-means and neighbour search on each kind of hardware. faiss and torch are imported late."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, Protocol

import numpy as np

from fac.compute.arrays import NUMPY, Backend
from fac.compute.lloyd import KMeansRuns, batched_lloyd, blockwise_lloyd, faiss_lloyd, fits_at_once
from fac.compute.neighbours import Neighbours, approximate_neighbours, exact_neighbours, torch_neighbours
from fac.core.devices import NO_CARD, cuda_fault, faiss_gpu_fault, note_fallback
from fac.core.errors import FacError, is_out_of_gpu_memory, unknown

# Above this many rows an index is well ahead of the exact search on a CPU: 1.9 s against 7 s at 25,000.
MOST_SEARCHED_EXACTLY = 16_000


class Engine(Protocol):
    @property
    def device(self) -> str:
        """The device for the parts that use torch."""

    @property
    def backend(self) -> Backend:
        """The backend for the other parts' arithmetic."""

    def lloyd(self, features: np.ndarray, centres: np.ndarray, iterations: int) -> KMeansRuns:
        """Run k-means on (n, d) features from (starts, k, d) centres."""

    def nearest(self, features: np.ndarray, k: int) -> Neighbours:
        """Find the k rows with the largest inner products with each of the (n, d) rows, itself included."""


class CpuEngine:
    """Uses NumPy for a session of usual size, where its matrix products are faster, and faiss for a large one."""

    device = "cpu"
    backend = NUMPY

    def lloyd(self, features: np.ndarray, centres: np.ndarray, iterations: int) -> KMeansRuns:
        if fits_at_once(len(features), centres.shape[1]):
            return batched_lloyd(features, centres, iterations)
        return faiss_lloyd(features, centres, iterations)

    def nearest(self, features: np.ndarray, k: int) -> Neighbours:
        if len(features) > MOST_SEARCHED_EXACTLY:
            return approximate_neighbours(features, k)
        return exact_neighbours(features, k)


class FaissGpuEngine:
    """Uses faiss on the first CUDA card, and the CPU for any job that does not fit in its memory."""

    def __init__(self) -> None:
        import faiss

        # faiss.Kmeans(gpu=True) would take every card, and allocate anew for each clustering.
        self._gpu = faiss.StandardGpuResources()
        self.device = "cpu" if cuda_fault(0) else "cuda"
        self.backend = Backend("cuda") if self.device == "cuda" else NUMPY

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """faiss's resources cannot be pickled, so a copy of a `Learner` makes its own."""
        return type(self), ()

    def lloyd(self, features: np.ndarray, centres: np.ndarray, iterations: int) -> KMeansRuns:
        with _suppress_out_of_gpu_memory():
            return faiss_lloyd(features, centres, iterations, self._gpu)
        return _cpu_engine().lloyd(features, centres, iterations)

    def nearest(self, features: np.ndarray, k: int) -> Neighbours:
        import faiss

        with _suppress_out_of_gpu_memory():
            metric = faiss.METRIC_INNER_PRODUCT
            products, indices = faiss.knn_gpu(self._gpu, features, features, k, metric=metric, device=0)
            return Neighbours(indices, products)
        return _cpu_engine().nearest(features, k)


@dataclass(frozen=True)
class TorchEngine:
    """Uses torch on a device, and the CPU for any job that does not fit in its memory."""

    device: str = "cpu"

    @property
    def backend(self) -> Backend:
        return Backend(self.device)

    def lloyd(self, features: np.ndarray, centres: np.ndarray, iterations: int) -> KMeansRuns:
        lloyd = batched_lloyd if fits_at_once(len(features), centres.shape[1]) else blockwise_lloyd
        with _suppress_out_of_gpu_memory():
            return lloyd(self.backend.put(features), self.backend.put(centres), iterations)
        return _cpu_engine().lloyd(features, centres, iterations)

    def nearest(self, features: np.ndarray, k: int) -> Neighbours:
        with _suppress_out_of_gpu_memory():
            return torch_neighbours(self.backend.put(features), k)
        return _cpu_engine().nearest(features, k)


def choose_engine(device: str = "auto") -> Engine:
    """Choose a CUDA card if one works, through faiss if that has a GPU build. Otherwise choose the CPU."""
    if device not in ("auto", "cpu", "cuda"):
        raise unknown("device for clustering", device, ("auto", "cpu", "cuda"))
    # Without a driver there is no need to spend seconds on imports to ask.
    if device == "cpu" or (device == "auto" and not shutil.which("nvidia-smi")):
        return _cpu_engine()

    is_gpu_build = faiss_build() == "GPU"
    faiss_fault = faiss_gpu_fault() if is_gpu_build else None
    if is_gpu_build and not faiss_fault:
        return FaissGpuEngine()
    fault = cuda_fault(0)
    if fault and device == "cuda":
        raise FacError(f"{fault}; leave out --device, or use --device cpu")
    if faiss_fault:
        note_fallback(faiss_fault, "the CPU" if fault else "torch")
    if fault and fault != NO_CARD:
        note_fallback(fault, "the CPU")
    return _cpu_engine() if fault else TorchEngine("cuda")


def faiss_build() -> Literal["GPU", "CPU"] | None:
    """Return which build of faiss is installed, or None if faiss is not used."""
    if not _has_faiss():
        return None
    import faiss

    return "GPU" if hasattr(faiss, "StandardGpuResources") else "CPU"


def _has_faiss() -> bool:
    """On macOS, faiss and torch crash when they share a process, and photos need torch."""
    return sys.platform != "darwin" and find_spec("faiss") is not None


def _cpu_engine() -> Engine:
    return CpuEngine() if _has_faiss() else TorchEngine()


@contextmanager
def _suppress_out_of_gpu_memory() -> Iterator[None]:
    """If the GPU runs out of memory, tell the user, and go on with the code after the block."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_gpu_memory(error):
            raise
        note_fallback("the GPU has too little free memory for a clustering", "the CPU")
