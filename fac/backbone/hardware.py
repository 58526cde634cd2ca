import re
from dataclasses import dataclass

import torch
from loky import cpu_count

from fac.core.errors import FacError, unknown

_PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# More streams than this spend their time waiting for Python's lock.
_MOST_CPU_STREAMS = 8


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    batch_size: int
    workers: int  # threads that each decode a batch and run it
    threads_a_worker: int

    def __str__(self) -> str:
        return f"{self.device}, {str(self.dtype).removeprefix('torch.')}"


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    if precision not in ("auto", *_PRECISIONS):
        raise unknown("precision", precision, ("auto", *_PRECISIONS))
    chosen = _device(device)
    dtype = _PRECISIONS.get(precision) or _fastest_dtype(chosen)
    cores = torch.get_num_threads()
    if chosen.type != "cpu":
        return Hardware(chosen, dtype, batch_size=128, workers=min(max(cpu_count(), 2), 32), threads_a_worker=1)
    # Small batches side by side stay in each core's cache, and one decodes while another multiplies.
    threads = -(-cores // _MOST_CPU_STREAMS)
    return Hardware(chosen, dtype, batch_size=4 * threads, workers=cores // threads, threads_a_worker=threads)


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise unknown("device", name, ("auto", "cpu", "cuda", "cuda:N", "mps"))
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise FacError(f"no CUDA GPU was found for --device {name}; leave it out, or use --device cpu")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise FacError("no Apple GPU was found for --device mps; leave it out, or use --device cpu")
    return device


def _fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    if device.type == "mps":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
