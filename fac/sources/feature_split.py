"""The table that says which rows of feature files are in which session. It is to them what a manifest is to photos."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from fac.core.errors import FacError
from fac.core.text import as_name
from fac.core.types import TEST, Item, SessionKey
from fac.sources.feature_files import FeatureRows, read_features
from fac.sources.manifest import read_session
from fac.sources.tables import has_column, read_table

ROW = "row"  # the column with a row's number in its file, from 0
_HEADER = ("file", ROW, "session", "label", "truth", "hash")


def split_records(cut: Mapping[SessionKey, Sequence[Item]], spell: Callable[[Path], str]) -> Iterator[Sequence[str]]:
    """Yield the table's header and rows. ``spell`` gives a file's path from the table's folder."""
    path_of = cache(lambda source: spell(Path(source)))
    yield _HEADER
    for key, items in cut.items():
        for item in items:
            yield path_of(item.source), item.columns[ROW], str(key), item.label, item.truth, item.hash


def read_split(table: Path) -> dict[SessionKey, FeatureRows]:
    """Return each session's rows. A row's hash shows that its file is still the one that was cut."""
    if not table.is_file():
        raise FacError(f"{table} does not exist; check the path, or run fac init")
    if not has_column(table, "hash"):
        raise FacError(
            f"{table} is not a split of features as fac init writes it; for a manifest of photos, use fac extract"
        )
    read = cache(lambda file: read_features(table.parent / file))
    sessions: dict[SessionKey, dict[tuple[str, int], tuple[Item, list[np.ndarray]]]] = {}
    widths: dict[str, int] = {}
    for row in read_table(table, required="hash", known=frozenset(_HEADER)):
        place = f"{table}, line {row.line}"
        file, number, session, label, truth, content = (row.cells.get(name, "") for name in _HEADER)
        key, number = read_session(session, place), number.removesuffix(".0")
        if key is None or not file or not number.isdecimal():
            raise FacError(f"{place} needs a file, the number of a row and a session; fill them in, or delete it")
        (items, matrices), index = read(file), int(number)
        if index >= len(items) or items[index].hash != content.lower():
            raise FacError(f"{file} has changed since it was cut, as {place} shows; run fac init --force again")
        item = replace(items[index], label="" if key == TEST else as_name(label), truth=as_name(truth or label))
        if (item.source, index) in sessions.setdefault(key, {}):
            raise FacError(f"{place} repeats row {index} of {file} in its session; delete it")
        sessions[key][item.source, index] = item, [matrix[index] for matrix in matrices]
        widths[item.source] = matrices[0].shape[1]
    if not any(item.label for item, _ in sessions.get(0, {}).values()):
        raise FacError(f"{table} lists no row of session 0 with a label; run fac init --force again")
    if len(set(widths.values())) > 1:
        raise FacError(f"{' and '.join(widths)} differ in their number of columns; make them with one backbone")
    stacked = {}
    for key, rows in sessions.items():
        its_items, vectors = zip(*rows.values(), strict=True)
        stacked[key] = FeatureRows(list(its_items), [np.stack(view) for view in zip(*vectors, strict=False)])
    return stacked
