"""The names of devices, and whether a card can be used.

A library that has no kernels for a card, or that does not suit its driver, may abort the process. So each is first
tried in a child process. That takes seconds, so a success is remembered until the machine or the library changes.
"""

import logging
import os
import platform
import re
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module

from fac.core.digests import digest
from fac.core.errors import unknown

NO_CARD = "no CUDA GPU was found"

_PROBE_SECONDS = 120  # a round number, well above a first import from a slow disk
_TORCH_PROBE = "import torch; x = torch.ones(8, 8, device='cuda:{index}'); assert (x @ x).sum().item() == 512"
_FAISS_PROBE = """
import faiss, numpy
rows = numpy.eye(8, dtype="float32")
assert faiss.knn_gpu(faiss.StandardGpuResources(), rows, rows, 1)[1].ravel().tolist() == list(range(8))
"""


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise unknown("device", name, ("auto", "cpu", "cuda", "cuda:N", "mps"))


def device_of_loop(name: str) -> str:
    """Choose the device for `discover`, after photos were embedded on this one. Only two names carry over."""
    return name if name in ("cpu", "cuda") else "auto"


@cache
def cuda_fault(index: int = 0) -> str | None:
    """Say why torch cannot compute on that card, or return None. It also lists cards that it has no kernels for."""
    import torch

    if index >= torch.cuda.device_count():
        return NO_CARD
    if fault := _probe("torch", _TORCH_PROBE.format(index=index)):
        return fault
    try:  # a card that has worked may be full by now, or reserved
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=torch.device("cuda", index)).sum().item()
    except RuntimeError as error:
        return _cannot_run("torch", str(error).splitlines()[0])
    return None


@cache
def faiss_gpu_fault() -> str | None:
    """Say why faiss's GPU build cannot search on the first card, or return None."""
    return _probe("faiss", _FAISS_PROBE)


@cache
def note_fallback(fault: str, instead: str) -> None:
    """Say once that work has moved off the GPU. Unless a program has set up logging, this goes to stderr."""
    logging.getLogger("fac").warning("Note: %s, so %s is used. fac doctor checks this machine.", fault, instead)


def _probe(library: str, code: str) -> str | None:
    import psutil
    from platformdirs import user_cache_path

    module = import_module(library)
    cards = os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("SLURM_JOB_GPUS")
    key = digest(code, module.__file__, module.__version__, platform.node(), round(psutil.boot_time()), repr(cards))
    passed = user_cache_path("fac") / f"gpu-{key[:16]}"
    if passed.exists():
        return None

    command = [sys.executable, "-P", "-W", "ignore", "-c", code]  # -P: no module is taken from the user's folder
    try:
        child = subprocess.run(command, capture_output=True, errors="replace", timeout=_PROBE_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return _cannot_run(library, f"it did not answer in {_PROBE_SECONDS} seconds")
    if child.returncode:
        # Python's and faiss's errors both start a line with their kind, and torch follows them with advice.
        errors = re.findall(r"^(?:[\w.]*Error|Faiss assertion)\b.*", child.stderr, re.MULTILINE)
        return _cannot_run(library, errors[-1] if errors else f"its process ended with status {child.returncode}")
    with suppress(OSError):  # without a home to write in, it is tried each time
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return None


def _cannot_run(library: str, cause: str) -> str:
    return f"{library} {import_module(library).__version__} cannot run on the CUDA GPU ({cause})"
