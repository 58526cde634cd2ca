"""`fac.export`: a run's categories as a table or as folders, its features, and its model."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from fac.core.errors import FacError
from fac.core.files import replacing
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import StrPath
from fac.exchange.destinations import check_folder, check_outputs, inputs_of_space
from fac.exchange.folders import write_folders
from fac.exchange.formats.onnx_model import is_onnx, onnx_model
from fac.exchange.output import Format, Output
from fac.exchange.predictor import Predictor
from fac.exchange.privacy.gate import Gate
from fac.exchange.table import Row, Table, apart_rows, make_rows, with_suggestions
from fac.runs.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.runs.suggestions import suggested_names, unnamed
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
    """Each image of a session (by default the newest) with its category, as later sessions and review have left it.

    With ``as_of``, everything is as it stood after that session and its review, as if the run had ended there.

    ``out`` takes the table, as CSV or by its suffix as ``.tsv``, ``.xlsx``, ``.parquet`` or ``.json``; or else in the
    ``format`` of another tool. For a Camtrap DP it is a folder, and ``survey`` a TOML file of what photos cannot tell.
    For ``"xmp"`` it is a folder, which gets a sidecar ``PHOTO.EXT.xmp`` for each named photo.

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
    items = [item for number in numbers for item in history.items(number)]
    ids = None if features is None else ids_file(features)
    sources = inputs_of_space(finished.store, finished.space) if folders or format == "camtrap-dp" else set()
    output = Output(out, format, survey, copy)
    output.check(store, sources)
    check_outputs([output.file, features, ids, model], store)
    if features is not None:
        _check_not_labels(Path(features))
    check_folder(folders, sources)
    matrix = None if features is None else finished.space.features(items)
    predictor = None if model is None else Predictor.of_run(finished, last + 1)
    # Made now, so that a model that ONNX cannot hold leaves nothing else written.
    onnx = onnx_model(predictor) if predictor and is_onnx(model) else None

    def marked(rows: list[Row], number: int) -> list[Row]:
        is_all = session == "all"
        return [replace(row, columns={"session": str(number), **row.columns}) for row in rows] if is_all else rows

    rows, others = [], []
    for number in numbers:
        assigned = history.assignments.select(number)
        rows += marked(make_rows(history.items(number), assigned, history.assignments.names), number)
    for number in [*numbers, *(finished.later_empty_sessions() if session == "all" and as_of is None else ())]:
        apart = finished.space.session(number).apart()
        items += apart
        others += marked(apart_rows(apart), number)
    skipped = [entry for number in numbers for entry in finished.space.session(number).skipped()]
    rows, notes = _with_suggested_names(rows, finished, history.assignments, format)
    table = Table(finished.name, rows + others, skipped, caveats + history.notes() + notes)
    gate = Gate(with_people, with_gps)
    if output.holds_pictures(folders):
        gate = gate.for_run(finished)
    if folders is not None:
        table = write_folders(table, items, Path(folders), gate, copy=copy, progress=progress)
    table = output.write(table, items, gate, finished.space.listed())
    if features is not None and matrix is not None:
        with replacing(Path(features)) as temporary, temporary.open("wb") as file:
            np.save(file, matrix)
        replace(table, rows=rows).write_csv(ids_file(features))
    if onnx and model is not None:
        with replacing(Path(model)) as temporary:
            temporary.write_bytes(onnx)
    elif predictor and model is not None:
        predictor.save(model)
    return table


def _with_suggested_names(
    rows: list[Row], finished: FinishedRun, assignments: Assignments, format: Format | None
) -> tuple[list[Row], list[str]]:
    """And notes. Another tool's format cannot say that a name is only suggested, so it gets none."""
    if not finished.store.names.list_path.exists():
        return rows, []
    if finished.store.names.embeddings() is None and unnamed(assignments):
        return rows, ["the suggested names are missing; fac suggest brings them back"]
    suggested = suggested_names(finished.store, assignments)
    if not (count := sum(row.category in suggested for row in rows)):
        return rows, []
    note = f"the names of {counted(count, 'image')} are suggestions that nobody has accepted yet"
    if format:
        return rows, [f"{note}, so they are left out; accept them in fac review"]
    return with_suggestions(rows, suggested), [note]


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


def ids_file(features: StrPath) -> Path:
    path = Path(features)
    if path.suffix.lower() != ".npy":
        raise FacError(f"features are written as a NumPy file, so {features} must end in .npy")
    return path.with_suffix(".ids.csv")
