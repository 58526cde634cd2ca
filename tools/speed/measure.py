import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

FAC = [sys.executable, "-m", "fac"]

# A child starts out with its parent's peak memory, so a small process stands between.
_TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[2:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], "w"))
sys.exit(status)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float  # at the peak
    result: Any = None


def command(*words: object) -> Measured:
    """A whole process. Its result is what it printed."""
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-c", _TIMER, figures.name, *map(str, words)], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr)
        seconds, kilobytes = map(float, figures.read().split())
    return Measured(seconds, kilobytes * 1024 / 1e6, done.stdout)


def apart(function: Callable[..., tuple[float, Any]], *arguments: object) -> Measured:
    """A function that times itself, in a fresh process, where no other library's threads are spinning."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def in_turns(rivals: dict[str, Callable[[], Measured]], repeats: int) -> dict[str, Measured]:
    """Medians. The rivals take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [{name: run() for name, run in rivals.items()} for _ in range(repeats)]
    return {
        name: Measured(
            median(turn[name].seconds for turn in rounds), max(turn[name].megabytes for turn in rounds), last.result
        )
        for name, last in rounds[-1].items()
    }


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    print("|---|" + "---:|" * (len(titles) - 1))


def _with_peak(function: Callable[..., tuple[float, Any]], *arguments: object) -> Measured:
    seconds, result = function(*arguments)
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return Measured(seconds, int(kilobytes) * 1024 / 1e6, result)
