"""What a long run costs to go on with, to read and to review. The features are synthetic."""

import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

import fac
from speed.measure import FAC, command, header, row

WIDTH = 384
ROWS, KNOWN, NEW = 500, 50, 2  # a session's rows; the labelled classes; the classes that each later session adds
TIMED = (10, 100)


def history(options: Namespace) -> None:
    header("Session", "discover", "export", "export --all", "One decision", "report", "Categories")
    with tempfile.TemporaryDirectory() as folder:
        for session in range(max(TIMED) + 1):
            add_session(Path(folder), session)
            if session in TIMED:
                _time(Path(folder), session, options.device)


def add_session(folder: Path, session: int) -> None:
    """A tenth of a later session is of new classes, and the rest is drawn from all the earlier ones."""
    fixed, random = np.random.default_rng(0), np.random.default_rng([1, session])
    shared = fixed.standard_normal((64, WIDTH), np.float32) / 8
    centres = fixed.standard_normal((KNOWN + NEW * session, 64), np.float32)
    classes = random.integers(len(centres) - NEW * bool(session), size=ROWS)
    if session:
        classes[: ROWS // 10] = len(centres) - 1 - np.arange(ROWS // 10) % NEW
    rows = (centres[classes] + 0.7 * random.standard_normal((ROWS, 64), np.float32)) @ shared
    rows += random.standard_normal(rows.shape, np.float32)
    np.savez(folder / "rows.npz", features=rows, **{"truth" if session else "labels": classes})
    fac.import_features(folder / "rows.npz", session, store=folder / "store")


def _time(folder: Path, session: int, device: str) -> None:
    store = folder / "store"
    fac.discover(session - 1, store=store, device=device)
    (folder / "sheet.csv").write_text(f"category,action,value\nid:{KNOWN},name,named after {session}\n", "utf-8")
    commands = [
        ["discover", "--device", device],
        ["export", "--out", folder / "out.csv"],
        ["export", "--all", "--out", folder / "out.csv"],
        ["review", "apply", folder / "sheet.csv"],
        ["report", "--out", folder / "report.html"],
    ]
    seconds = [f"{command(*FAC, *words, '--store', store).seconds:.1f}" for words in commands]
    row(str(session), *seconds, str(fac.status(store=store).runs[0].categories))
