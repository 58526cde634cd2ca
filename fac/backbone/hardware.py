"""Choosing the backbone's device and precision, and how its work is shared among threads."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch
from loky import cpu_count

from fac.core.devices import NO_CARD, check_device_name, cuda_fault, note_fallback
from fac.core.errors import FacError, unknown

# With int8, that is the type of all but the quantised layers.
_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16, "int8": torch.float32}
# More streams than this spend their time waiting for Python's lock.
_MAX_CPU_STREAMS = 8
# These three are round numbers.
_IMAGES_PER_CORE = 4  # in a CPU's batch
_GPU_BATCH = 128
_MAX_GPU_WORKERS = 32  # each holds a decoded batch


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    batch_size: int
    workers: int  # threads that each decode a batch and run it
    threads_per_worker: int

    def preload(self, array: np.ndarray) -> np.ndarray | torch.Tensor:
        """Move an input that every epoch reads to the CUDA card, if it fits in a third of the free memory there."""
        if self.device.type == "cuda" and array.nbytes < torch.cuda.mem_get_info(self.device)[0] / 3:
            return torch.from_numpy(array).to(self.device)
        return array

    def autocast(self) -> AbstractContextManager[object]:
        """Return a context that autocasts to bfloat16, if that is the type. In float16, gradients would vanish."""
        return torch.autocast(self.device.type, self.dtype) if self.dtype == torch.bfloat16 else nullcontext()

    def __str__(self) -> str:
        return f"{self.device}, {str(self.dtype).removeprefix('torch.')}"


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    """Resolve the values of ``--device`` and ``--precision``. "auto" takes the fastest that works."""
    if precision not in ("auto", *_PRECISIONS):
        raise unknown("precision", precision, ("auto", *_PRECISIONS))
    chosen = _resolve_device(device)
    dtype = _PRECISIONS.get(precision) or _choose_dtype(chosen)
    if chosen.type != "cpu":
        workers = min(max(cpu_count(), 2), _MAX_GPU_WORKERS)
        return Hardware(chosen, dtype, batch_size=_GPU_BATCH, workers=workers, threads_per_worker=1)
    # Small batches side by side stay in each core's cache, and one decodes while another multiplies.
    cores = torch.get_num_threads()
    threads = ceil(cores / _MAX_CPU_STREAMS)
    batch_size = _IMAGES_PER_CORE * threads
    return Hardware(chosen, dtype, batch_size=batch_size, workers=cores // threads, threads_per_worker=threads)


def has_bfloat16_instructions() -> bool:
    """Return whether the CPU is known to have AVX-512 BF16. An older torch tells only through a private function."""
    with suppress(AttributeError, KeyError, TypeError):
        return bool(torch.cpu.get_capabilities()["avx512_bf16"])
    with suppress(AttributeError, TypeError):
        return torch.cpu._is_avx512_bf16_supported()
    return False


def _find_best_device() -> str:
    fault = cuda_fault(0)
    if not fault:
        return "cuda"
    if fault != NO_CARD:
        note_fallback(fault, "the CPU")
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _resolve_device(name: str) -> torch.device:
    if name == "auto":
        name = _find_best_device()
    check_device_name(name)
    device = torch.device(name)
    if device.type == "cuda" and (fault := cuda_fault(device.index or 0)):
        raise FacError(f"{fault} for --device {name}; leave it out, or use --device cpu")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise FacError("no Apple GPU was found for --device mps; leave it out, or use --device cpu")
    return device


def _choose_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":  # bfloat16 came with compute capability 8.0
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    if device.type == "mps":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    return torch.bfloat16 if has_bfloat16_instructions() else torch.float32
