"""`fac.export`: a run's categories as a table or as folders, its features, and its model."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from fac.core.errors import FacError
from fac.core.files import atomic_write
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import StrPath
from fac.exchange.destinations import list_inputs
from fac.exchange.output import Format, Output
from fac.exchange.predictor import Predictor, is_onnx
from fac.exchange.privacy.gate import Gate
from fac.exchange.table import SUGGESTED, Result, Table, list_excluded, list_results
from fac.runs.concluded.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.runs.suggestions import list_unnamed, suggested_names
from fac.store.root import DEFAULT_STORE


def export(
    session: int | Literal["all"] | None = None,
    *,
    as_of: int | None = None,
    out: StrPath | None = None,
    format: Format | None = None,
    survey: StrPath | None = None,
    folders: StrPath | None = None,
    copy: bool = False,
    with_people: bool = False,
    with_gps: bool = False,
    features: StrPath | None = None,
    model: StrPath | None = None,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    progress: Progress = silent,
) -> Table:
    """List each image of a session (the newest by default) with its category, after later sessions and review.

    With ``as_of``, everything is as it stood after that session and its review, as if the run had ended there.

    ``out`` takes the table, as CSV or by its suffix as ``.tsv``, ``.xlsx``, ``.parquet`` or ``.json``; or else in the
    ``format`` of another tool. For a Camtrap DP it is a folder, and ``survey`` a TOML file of what photos cannot tell.
    For ``"xmp"`` it is a folder, which gets a sidecar ``PHOTO.EXT.xmp`` for each named photo.

    No path or id in a table names the user's account, but the returned rows have them in full. If a ``format``, or
    ``folders`` alone, leaves some images out, only the rows that were written are returned.

    Where `add` was given a list of names, a table has each suggested name as ``name``, with ``suggested`` in the column
    ``name_status``, until a person accepts it.

    ``folders`` gets a folder for each category, of links to the photos
    or, with ``copy``, of copies. ``features`` is an ``.npy`` file, whose rows are listed beside it in
    ``NAME.ids.csv``. ``model`` takes the whole run's newest model, which `predict` runs without the store.
    If its name ends in ``.onnx``, it is written as ONNX with its backbone, for programs that have no torch.

    Copies and packages hold no picture of a person unless ``with_people``, and no GPS tags unless ``with_gps``.
    """
    finished = FinishedRun(store, run)
    last = finished.session_number(as_of)
    numbers = range(last + 1) if session == "all" else [finished.session_number(last if session is None else session)]
    if numbers[-1] > last:
        raise FacError(f"session {session} came after session {last}; raise --as-of, or export an earlier session")
    caveats = finished.caveats(numbers if as_of is None else (), is_whole=as_of is None and session in (None, "all"))
    history = finished.history(last + 1)
    output = Output(out, format, survey, folders, copy, progress)
    sources = list_inputs(finished.store, finished.space) if folders or format == "camtrap-dp" else set()
    output.check(store, sources, [features, None if features is None else name_ids_file(features), model])
    if features is not None:
        _check_not_labels(Path(features))

    assignments, is_all = history.assignments, session == "all"
    results: list[Result] = []
    for number in numbers:
        assignment = assignments.select(number)
        results += list_results(history.items(number), assignment, assignments.names, number if is_all else None)
    embedded = [result.item for result in results]
    for number in [*numbers, *(finished.later_empty_sessions() if is_all and as_of is None else ())]:
        results += list_excluded(finished.space.session(number).excluded(), number if is_all else None)
    results, notes = _add_suggested_names(results, finished, assignments, format)
    skipped = [entry for number in numbers for entry in finished.space.session(number).skipped()]

    # These are made first, so that lost features, or a model that ONNX cannot hold, leave nothing else written.
    matrix = None if features is None else finished.space.features(embedded)
    predictor = None if model is None else Predictor.from_run(finished, last + 1)
    onnx = None
    if predictor and is_onnx(model):
        from fac.exchange.formats.onnx_model import to_onnx

        onnx = to_onnx(predictor)
    gate = Gate(with_people, with_gps)
    if output.holds_pictures:
        gate = gate.for_run(finished)
    table = output.write(finished.name, results, gate, finished.space.all_items())
    table = replace(table, skipped=skipped + table.skipped, notes=caveats + history.notes() + notes + table.notes)
    if onnx and model is not None:
        with atomic_write(Path(model)) as temporary:
            temporary.write_bytes(onnx)
    elif predictor and model is not None:
        predictor.save(model)
    if features is None or matrix is None:
        return table
    with atomic_write(Path(features)) as temporary, temporary.open("wb") as file:
        np.save(file, matrix)
    rows = table.rows if len(table.rows) == len(results) else [result.to_row() for result in results]
    replace(table, rows=rows[: len(matrix)]).write_csv(name_ids_file(features))
    counts = dict.fromkeys(map(str, (features, name_ids_file(features))), len(matrix))
    return replace(table, rows=rows, written=table.written | counts)


def _add_suggested_names(
    results: list[Result], finished: FinishedRun, assignments: Assignments, format: Format | None
) -> tuple[list[Result], list[str]]:
    """Also return notes. Another tool's format cannot say that a name is only suggested, so it gets none."""
    if not finished.store.names.list_path.exists():
        return results, []
    if finished.store.names.embeddings() is None and list_unnamed(assignments):
        return results, ["the suggested names are missing; fac suggest brings them back"]
    suggested = suggested_names(finished.store, assignments)
    if not (count := sum(result.category in suggested for result in results)):
        return results, []
    note = f"the names of {counted(count, 'image')} are suggestions that nobody has accepted yet"
    if format:
        return results, [f"{note}, so they are left out; accept them in fac review"]
    renamed = [
        replace(result, name=name, name_status=SUGGESTED) if (name := suggested.get(result.category)) else result
        for result in results
    ]
    return renamed, [note]


def _check_not_labels(path: Path) -> None:
    """A store does not record where its labels came from, so only an earlier table of features is replaced."""
    try:
        there = np.load(path, mmap_mode="r")
    except (OSError, EOFError):
        return
    except ValueError:  # an array of Python objects
        there = np.empty(0)
    if np.ndim(there) != 2 or there.dtype.kind != "f":
        raise FacError(f"{path} holds something other than features, perhaps labels; give another file name")


def name_ids_file(features: StrPath) -> Path:
    """Name the table that lists the rows of a feature file."""
    path = Path(features)
    if path.suffix.lower() != ".npy":
        raise FacError(f"features are written as a NumPy file, so {features} must end in .npy")
    return path.with_suffix(".ids.csv")
