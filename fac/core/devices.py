"""The names of devices."""

import re

from fac.core.errors import unknown


def check_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise unknown("device", name, ("auto", "cpu", "cuda", "cuda:N", "mps"))
