"""A table that EcoTaxa imports as predictions for the objects that it has."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from fac.core.account import Account
from fac.core.cells import as_cell
from fac.core.errors import FacError
from fac.core.files import write_csv
from fac.core.text import counted
from fac.core.types import Item
from fac.exchange.shared_paths import guard_file_name
from fac.exchange.table import EXCLUDED, Result, Written
from fac.sources.formats.ecotaxa import CATEGORY, CATEGORY_ID, LABEL_WITH_ID, PERSONS_STATUSES, SEPARATOR, STATUS
from fac.sources.listing import is_manifest
from fac.sources.readers import read_rows

_HEADER = [
    *("object_id", "img_file_name"),
    *(STATUS, CATEGORY, CATEGORY_ID, "object_annotation_date", "object_annotation_time"),
]


def write_ecotaxa(path: Path, results: Sequence[Result]) -> Written:
    """Objects that a person has annotated are left out, so that no prediction takes the place of that."""
    items = [result.item for result in results]
    annotated_ids = _find_annotated_ids(items)
    predictions: list[Result] = []
    left_out: Counter[str] = Counter()  # objects, by the reason
    for result in (result for result in results if result.status != EXCLUDED):
        item, ids = result.item, _list_object_ids(result.item)
        if item.label:
            left_out["with a label"] += len(ids)
        elif _is_annotated(item.columns) or annotated_ids.intersection(ids):
            left_out["that a person has annotated in EcoTaxa"] += len(ids)
        elif result.status == "junk" or not result.has_name:
            left_out["of junk or of a category without a name; see fac review"] += len(ids)
        else:
            predictions.append(result)
    if not predictions:
        raise FacError("there is nothing to predict: every image has a label, or a category without a name")
    uses = Counter(one for result in predictions for one in _list_object_ids(result.item))
    if (repeated := uses.most_common(1)[0])[1] > 1:
        raise FacError(f"several images have the object id {repeated[0]!r}; give the manifest an object_id column")

    now, taxon_ids, folder = datetime.now(UTC), _find_taxon_ids(items), path.parent.resolve()
    account = Account()
    records = [_HEADER, ["[t]"] * len(_HEADER)]
    for result in predictions:
        # EcoTaxa goes by the id where there is one, but refuses an empty name even then.
        taxon_id = taxon_ids.get(result.name) or _read_id_in_name(result)
        annotation = ["predicted", result.name, taxon_id, f"{now:%Y%m%d}", f"{now:%H%M%S}"]
        image = _name_image(Path(result.item.path), folder, account)
        records += [[one, image, *annotation] for one in _list_object_ids(result.item)]
    write_csv(path, records, "\t")

    notes = [f"left out: {counted(number, 'object')} {reason}" for reason, number in left_out.items()]
    if guarded := next((one for one in uses if as_cell(one) != one), None):
        notes.append(f"EcoTaxa will not find ids such as {guarded!r}, which had to be written as {as_cell(guarded)!r}")
    if not re.fullmatch(r"ecotaxa.*\.(tsv|txt)", path.name):
        notes.append("EcoTaxa looks for tables named ecotaxa….tsv, so rename this one")
    return Written(predictions, notes)


def _find_annotated_ids(items: Sequence[Item]) -> set[str]:
    """Ask the store, and also its source tables as they are now, which may have been exported again since."""
    records = [item.columns for item in items if item.label or _is_annotated(item.columns)]
    for source in {Path(item.source) for item in items if "object_id" in item.columns}:
        with suppress(FacError, OSError):  # the store's word must do
            rows = read_rows(source, None)[0] if is_manifest(source) else ()
            records += [row.cells for row in rows if _is_annotated(row.cells)]
    return {one for record in records for one in record.get("object_id", "").split(SEPARATOR)}


def _is_annotated(columns: Mapping[str, str]) -> bool:
    """Stores of format 2 have no status beside a validated taxon's id."""
    return columns.get(STATUS, "validated" if columns.get(CATEGORY_ID) else "").lower() in PERSONS_STATUSES


def _list_object_ids(item: Item) -> list[str]:
    return (item.columns.get("object_id") or Path(item.path or item.id).stem).split(SEPARATOR)


def _find_taxon_ids(items: Sequence[Item]) -> dict[str, str]:
    """Map names to ids. Where two tables mean different taxa by one name, it is left to EcoTaxa to ask."""
    ids = defaultdict(set)
    for item in items:
        if item.label and item.columns.get(CATEGORY_ID):
            ids[item.label].add(item.columns[CATEGORY_ID])
    return {name: of_name.pop() for name, of_name in ids.items() if len(of_name) == 1}


def _read_id_in_name(result: Result) -> str:
    """A class of an earlier session may have its id in its name. Outside EcoTaxa's photos, a number is only a name."""
    found = LABEL_WITH_ID.fullmatch(result.name)
    return found[1] if found and "object_id" in result.item.columns else ""


def _name_image(photo: Path, folder: Path, account: Account) -> str:
    """The table is uploaded, so it names no account, and no folder outside its own, where EcoTaxa never looks."""
    name = photo.relative_to(folder).as_posix() if photo.is_relative_to(folder) else photo.name
    names_account = account.is_named_in(name) and not account.find_folder(folder)
    return guard_file_name(photo.name if names_account else name)
