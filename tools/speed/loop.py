import shutil
import sys
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import streams

import fac
from speed.measure import FAC, Measured, apart, command, header, in_turns, row


def discover(store: Path, *flags: object) -> Measured:
    for part in ("runs", "results"):
        shutil.rmtree(store / part, ignore_errors=True)
    return command(*FAC, "discover", "--store", store, *flags)


def run_baseline(features: Path) -> tuple[float, float]:
    """Its seconds and its accuracy."""
    import baseline  # here, so that only the baseline's own process loads torch

    result = baseline.run(streams.eleven_sessions(features))
    return result.seconds, result.last


def eleven_sessions(options: Namespace) -> None:
    header("11 sessions", "Seconds", "Times as fast", "Peak MB", "Last")
    plain = apart(run_baseline, options.features) if options.baseline else None
    if plain:
        row("Baseline", f"{plain.seconds:.1f}", 1, f"{plain.megabytes:,.0f}", f"{plain.result:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        streams.imported(streams.eleven_sessions(options.features), store := Path(folder))
        for flags in ("--novel-only", "--method graph --novel-only", "--method fac --k 50"):
            run = partial(discover, store, *flags.split(), "--device", options.device)
            (ours,) = in_turns({flags: run}, options.repeats).values()
            ratio, last = f"{plain.seconds / ours.seconds:.0f}" if plain else "", fac.evaluate(store=store).last
            row(f"`{flags}`", f"{ours.seconds:.1f}", ratio, f"{ours.megabytes:,.0f}", f"{last:.1f}")


def start_up(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        streams.imported(streams.eleven_sessions(options.features), store := Path(folder))
        discover(store, "--novel-only")
        rivals = {
            "`import numpy, h5py`": partial(command, sys.executable, "-c", "import numpy, h5py"),
            "`fac --help`": partial(command, *FAC, "--help"),
            "`discover` with 11 sessions done": partial(command, *FAC, "discover", "--store", store),
        }
        times = in_turns(rivals, 5 * options.repeats)
    header("Command", "Seconds", "Times as long", "Peak MB")
    for name, measured in times.items():
        row(
            name,
            f"{measured.seconds:.2f}",
            f"{measured.seconds / next(iter(times.values())).seconds:.1f}",
            f"{measured.megabytes:.0f}",
        )
