"""Time and memory as the input grows. No labelled set is large enough, so the features are synthetic."""

import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image

import fac
from fac.core.files import size_of
from speed.loop import discover
from speed.measure import FAC, command, header, row

WIDTH = 768
# Rows of the one unlabelled session, its classes, and flags.
SESSIONS = [
    (2500, 50, ""),
    (25_000, 250, ""),
    (250_000, 1000, ""),
    (250_000, 1000, "--method fac --k 1000"),
]


def growth(options: Namespace) -> None:
    header("Unlabelled rows, classes, flags", "Seconds", "Peak MB", "Results MB", "Found", "Last")
    for rows, classes, flags in SESSIONS:
        _run(f"{rows:,}, {classes:,} {flags}", [(classes, rows // classes)], flags, options.device)
    _run("99 sessions of 2,500, 50 each --novel-only", [(50, 50)] * 99, "--novel-only", options.device)


def _run(title: str, sessions: list[tuple[int, int]], flags: str, device: str) -> None:
    """After a labelled session of 50 classes of the same size."""
    random, first, tests, truth = np.random.default_rng(0), 0, [], []
    shared = random.standard_normal((64, WIDTH), np.float32) / 8
    with tempfile.TemporaryDirectory() as folder:
        store, file = Path(folder), Path(folder, "rows.npz")
        for session, (count, each) in enumerate([(50, sessions[0][1]), *sessions]):
            # Classes differ in 64 dimensions, and their rows vary in all.
            classes, centres = np.tile(np.arange(count), each + 1), random.standard_normal((count, 64), np.float32)
            rows = (centres[classes] + 0.7 * random.standard_normal((len(classes), 64), np.float32)) @ shared
            rows += random.standard_normal(rows.shape, np.float32)
            np.savez(file, features=rows[count:], **{"truth" if session else "labels": first + classes[count:]})
            fac.import_features(file, session, store=store)
            tests.append(rows[:count].copy())
            truth.append(first + classes[:count])
            first += count
        np.savez(file, features=np.vstack(tests), truth=np.concatenate(truth))
        fac.import_features(file, "test", store=store)
        del rows
        ours = discover(store, *flags.split(), "--device", device)
        found = fac.status(store=store).runs[0].categories - 50
        predicted = [guess.category for guess in fac.predict(file, store=store).rows]
        last = fac.score([np.concatenate(truth)], [predicted], np.concatenate(truth), predicted, matching="joint").last
        figures = f"{ours.seconds:.1f}", f"{ours.megabytes:,.0f}", f"{size_of(store / 'results') / 1e6:,.0f}"
        row(title, *figures, f"{found:,}", f"{last:.1f}")


def streaming(options: Namespace) -> None:
    """At 28 px, so that many photos pass in little time."""
    header("Photos", "extract, peak MB", "predict, peak MB")
    random = np.random.default_rng(0)
    for count in (4000, 40_000):
        with tempfile.TemporaryDirectory() as folder:
            store = "--store", Path(folder, "store")
            for number in range(count + 20):
                (path := Path(folder, f"known/{number % 2}" if number < 20 else "later", f"{number}.bmp")).parent.mkdir(
                    parents=True, exist_ok=True
                )
                Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(path)
            command(*FAC, "extract", Path(folder, "known"), "--session", 0, "--image-size", 28, "--no-adapt", *store)
            command(*FAC, "discover", *store)
            predicted = command(*FAC, "predict", Path(folder, "later"), "--out", Path(folder, "out.csv"), *store)
            extracted = command(*FAC, "extract", Path(folder, "later"), "--session", 1, *store)
        row(f"{count:,}", f"{extracted.megabytes:,.0f}", f"{predicted.megabytes:,.0f}")
