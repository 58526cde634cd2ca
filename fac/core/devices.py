"""The names of devices, and whether a card can be used."""

import re
import warnings
from functools import cache

from fac.core.errors import unknown


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise unknown("device", name, ("auto", "cpu", "cuda", "cuda:N", "mps"))


@cache
def cuda_fault(index: int = 0) -> str | None:
    """Why torch cannot compute on that card, or None if it can. It lists cards that it has no kernels for too."""
    import torch

    if index >= torch.cuda.device_count():
        return "no CUDA GPU was found"
    try:
        with warnings.catch_warnings(action="ignore"):  # about that same card, at a page's length
            torch.ones(1, device=torch.device("cuda", index)).sum().item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot run on the CUDA GPU ({str(error).splitlines()[0]})"
    return None


def device_of_loop(name: str) -> str:
    """For `discover`, after photos were embedded on that device. Any but these two is the backbone's alone."""
    return name if name in ("cpu", "cuda") else "auto"
