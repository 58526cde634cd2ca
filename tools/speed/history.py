"""What a long run costs to go on with, to read and to review. The features are synthetic."""

import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

import fac
from speed.measure import FAC, command, header, row

WIDTH = 384
ROWS, KNOWN, NEW = 500, 50, 2  # a session's rows; the labelled classes; the classes that each later session adds
TIMED = (10, 100)  # sessions before the batch that is timed
SHEETS = (3000, 30_000)  # rows
REPEATS = 9


def history(options: Namespace) -> None:
    """After each session, one of its new categories is named and one of its images is marked as junk."""
    header(
        "Earlier sessions",
        "One more, s",
        "The last ten, mean s",
        "export, s",
        "In Python, ms",
        "One decision, s",
        "In Python, ms",
        "Categories",
    )
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch), Path(scratch, "store")
        for session in range(max(TIMED) + 1):
            _add_session(store, session)
            one_more = seconds_to_discover(store) if session in TIMED else 0
            started = time.perf_counter()
            found = fac.discover(store=store, device=options.device)
            seconds.append(time.perf_counter() - started)
            review = fac.Review(store=store)
            review.decide("junk", image=(session, "0"))
            for category in found.sessions[-1].new_categories[: bool(session)]:
                review.decide("name", category.id, f"found in {session}")
            if session in TIMED:
                row(
                    session,
                    f"{one_more:.1f}",
                    f"{np.mean(seconds[-10:]):.1f}",
                    *_timed(folder, session),
                    str(found.categories),
                )
        print()
        header("Rows of a review file", "review apply, s", "export after it, ms")
        for count in SHEETS:
            _time_a_sheet(folder, count)


def seconds_to_discover(store: Path) -> float:
    """The median of three whole processes, each on a copy."""
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as scratch:
            times.append(command(*FAC, "discover", "--store", shutil.copytree(store, Path(scratch, "copy"))).seconds)
    return median(times)


def _add_session(store: Path, session: int) -> None:
    """A tenth of a later session is of new classes, and the rest is drawn from all the earlier ones."""
    fixed, random = np.random.default_rng(0), np.random.default_rng([1, session])
    shared = fixed.standard_normal((64, WIDTH), np.float32) / 8
    centres = fixed.standard_normal((KNOWN + NEW * session, 64), np.float32)
    classes = random.integers(len(centres) - NEW * bool(session), size=ROWS)
    if session:
        classes[: ROWS // 10] = len(centres) - 1 - np.arange(ROWS // 10) % NEW
    rows = (centres[classes] + 0.7 * random.standard_normal((ROWS, 64), np.float32)) @ shared
    rows += random.standard_normal(rows.shape, np.float32)
    fac.import_features({"features": rows, "truth" if session else "labels": classes}, session, store=store)


def _timed(folder: Path, session: int) -> list[str]:
    """Each as a whole process, and as a call that opens the store anew."""
    store, out, sheet = folder / "store", folder / "out.csv", folder / "sheet.csv"
    sheet.write_text(f"action,value,session,id\nmove,rare,{session},100\n", "utf-8")
    images = iter(range(101, ROWS))

    def decide() -> None:
        fac.Review(store=store).decide("move", value="rare", image=(session, str(next(images))))

    return [
        f"{command(*FAC, 'export', '--out', out, '--store', store).seconds:.2f}",
        _milliseconds(lambda: fac.export(out=out, store=store)),
        f"{command(*FAC, 'review', 'apply', sheet, '--store', store).seconds:.2f}",
        _milliseconds(decide),
    ]


def _time_a_sheet(folder: Path, count: int) -> None:
    """Every tenth row moves its image, and the others confirm theirs. It is undone afterwards."""
    store, sheet = folder / "store", folder / "sheet.csv"
    actions = [f"move,name:{image % KNOWN}" if image % 10 == 0 else "confirm," for image in range(ROWS)]
    lines = (f"{actions[each % ROWS]},{each // ROWS},{each % ROWS}\n" for each in range(count))
    sheet.write_text("action,value,session,id\n" + "".join(lines), "utf-8")
    started = time.perf_counter()
    fac.Review(store=store).apply(sheet)
    row(f"{count:,}", f"{time.perf_counter() - started:.2f}", _milliseconds(lambda: fac.export(store=store)))
    fac.Review(store=store).undo()


def _milliseconds(call: Callable[[], object]) -> str:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return f"{1000 * median(times):.0f}"
