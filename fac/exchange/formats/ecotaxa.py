"""A table that EcoTaxa imports as predictions for the objects that it has."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from fac.core.errors import FacError
from fac.core.files import write_csv
from fac.core.text import counted
from fac.core.types import Item
from fac.exchange.table import APART, Row
from fac.sources.formats.ecotaxa import CATEGORY_ID, SEPARATOR, STATUS

_ANNOTATION = [f"object_annotation_{name}" for name in ("status", "category", "category_id", "date", "time")]


def write_ecotaxa(path: Path, items: Sequence[Item], rows: Sequence[Row]) -> list[str]:
    """Objects that were validated already are left out, so that no prediction takes the place of that."""
    pairs = list(zip(items, rows, strict=True))
    taxon_ids = {item.label: item.columns[CATEGORY_ID] for item in items if CATEGORY_ID in item.columns}
    open_ones = [(item, row) for item, row in pairs if not _is_settled(item) and row.status != APART]
    named = [(item, row) for item, row in open_ones if row.status != "junk" and not re.fullmatch(r"new-\d+", row.name)]
    if not named:
        raise FacError("there is nothing to predict: every image has a label, or a category without a name")
    object_ids = [item.columns.get("object_id") or Path(item.path or item.id).stem for item, _ in named]
    if (repeated := Counter(object_ids).most_common(1)[0])[1] > 1:
        raise FacError(f"several images have the object id {repeated[0]!r}; give the manifest an object_id column")

    now = datetime.now(UTC)
    header = ["object_id", "img_file_name", *_ANNOTATION]
    records = [header, ["[t]"] * len(header)]
    for object_id, (item, row) in zip(object_ids, named, strict=True):
        image = Path(os.path.relpath(item.path, path.resolve().parent)).as_posix() if item.path else ""
        taxon_id = taxon_ids.get(row.name, "")
        annotation = ["predicted", "" if row.name == taxon_id else row.name, taxon_id, f"{now:%Y%m%d}", f"{now:%H%M%S}"]
        records += [[one, image, *annotation] for one in object_id.split(SEPARATOR)]
    write_csv(path, records, "\t")

    notes = []
    if labelled := sum(map(_is_settled, items)):
        notes.append(f"left out: {counted(labelled, 'object')} with a label")
    if unnamed := len(open_ones) - len(named):
        notes.append(f"left out: {counted(unnamed, 'object')} of junk or of a category without a name; see fac review")
    if not re.fullmatch(r"ecotaxa.*\.(tsv|txt)", path.name):
        notes.append("EcoTaxa looks for tables named ecotaxa….tsv, so rename this one")
    return notes


def _is_settled(item: Item) -> bool:
    return bool(item.label) or item.columns.get(STATUS) == "validated"
