"""A table that EcoTaxa imports as predictions for the objects that it has."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from fac.core.cells import as_cell
from fac.core.errors import FacError
from fac.core.files import write_csv
from fac.core.text import counted
from fac.core.types import Item
from fac.exchange.table import APART, Row
from fac.sources.formats.ecotaxa import CATEGORY, CATEGORY_ID, LABEL_WITH_ID, PERSONS_STATUSES, SEPARATOR, STATUS
from fac.sources.listing import is_manifest
from fac.sources.readers import read_rows

_HEADER = [
    *("object_id", "img_file_name"),
    *(STATUS, CATEGORY, CATEGORY_ID, "object_annotation_date", "object_annotation_time"),
]


def write_ecotaxa(path: Path, items: Sequence[Item], rows: Sequence[Row]) -> list[str]:
    """Objects that a person has annotated are left out, so that no prediction takes the place of that."""
    taken = _annotated_ids(items)
    open_ones = [
        (item, row)
        for item, row in zip(items, rows, strict=True)
        if row.status != APART
        and not (item.label or _is_annotated(item.columns))
        and taken.isdisjoint(_object_ids(item))
    ]
    named = [(item, row) for item, row in open_ones if row.status != "junk" and not re.fullmatch(r"new-\d+", row.name)]
    if not named:
        raise FacError("there is nothing to predict: every image has a label, or a category without a name")
    uses = Counter(one for item, _ in named for one in _object_ids(item))
    if (repeated := uses.most_common(1)[0])[1] > 1:
        raise FacError(f"several images have the object id {repeated[0]!r}; give the manifest an object_id column")

    now = datetime.now(UTC)
    taxon_ids = _taxon_ids(items)
    records = [_HEADER, ["[t]"] * len(_HEADER)]
    for item, row in named:
        # EcoTaxa goes by the id where there is one, but refuses an empty name even then.
        taxon_id = taxon_ids.get(row.name) or _id_in_name(item, row.name)
        annotation = ["predicted", row.name, taxon_id, f"{now:%Y%m%d}", f"{now:%H%M%S}"]
        records += [[one, _image_name(item, path), *annotation] for one in _object_ids(item)]
    write_csv(path, records, "\t")

    notes = []
    if labelled := sum(bool(item.label) for item in items):
        notes.append(f"left out: {counted(labelled, 'object')} with a label")
    if judged := sum(row.status != APART for row in rows) - labelled - len(open_ones):
        notes.append(f"left out: {counted(judged, 'object')} that a person has annotated in EcoTaxa")
    if unnamed := len(open_ones) - len(named):
        notes.append(f"left out: {counted(unnamed, 'object')} of junk or of a category without a name; see fac review")
    if guarded := next((one for one in uses if as_cell(one) != one), None):
        notes.append(f"EcoTaxa will not find ids such as {guarded!r}, which had to be written as {as_cell(guarded)!r}")
    if not re.fullmatch(r"ecotaxa.*\.(tsv|txt)", path.name):
        notes.append("EcoTaxa looks for tables named ecotaxa….tsv, so rename this one")
    return notes


def _annotated_ids(items: Sequence[Item]) -> set[str]:
    """By the store, and by its tables as they are now, which may have been exported again since."""
    records = [item.columns for item in items if item.label or _is_annotated(item.columns)]
    for source in {Path(item.source) for item in items if "object_id" in item.columns}:
        with suppress(FacError, OSError):  # the store's word must do
            rows = read_rows(source, None)[0] if is_manifest(source) else ()
            records += [row.cells for row in rows if _is_annotated(row.cells)]
    return {one for record in records for one in record.get("object_id", "").split(SEPARATOR)}


def _is_annotated(columns: Mapping[str, str]) -> bool:
    """Stores of format 2 have no status beside a validated taxon's id."""
    return columns.get(STATUS, "validated" if columns.get(CATEGORY_ID) else "").lower() in PERSONS_STATUSES


def _object_ids(item: Item) -> list[str]:
    return (item.columns.get("object_id") or Path(item.path or item.id).stem).split(SEPARATOR)


def _taxon_ids(items: Sequence[Item]) -> dict[str, str]:
    """By name. Where two tables mean different taxa by one name, it is left to EcoTaxa to ask."""
    ids = defaultdict(set)
    for item in items:
        if item.label and item.columns.get(CATEGORY_ID):
            ids[item.label].add(item.columns[CATEGORY_ID])
    return {name: of_name.pop() for name, of_name in ids.items() if len(of_name) == 1}


def _id_in_name(item: Item, name: str) -> str:
    """For a class of an earlier session. Among photos that are not EcoTaxa's, a number is only a name."""
    found = LABEL_WITH_ID.fullmatch(name)
    return found[1] if found and "object_id" in item.columns else ""


def _image_name(item: Item, table: Path) -> str:
    """From the table's folder. With ``./`` before it, a name needs no guard against being run as a formula."""
    name = Path(os.path.relpath(item.path, table.resolve().parent)).as_posix() if item.path else ""
    return name if as_cell(name) == name else f"./{name}"
