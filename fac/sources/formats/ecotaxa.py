"""EcoTaxa's archives and tables, read as its own importer reads them. An object has a row for each of its images."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from fac.core.errors import FacError
from fac.core.files import IMAGE_SUFFIXES
from fac.sources.archives import list_members, unpack
from fac.sources.tables import NoHeaderError, TableRow, has_column, read_table

SEPARATOR = " | "  # between the ids of objects that share an image
STATUS, CATEGORY, CATEGORY_ID = (f"object_annotation_{name}" for name in ("status", "category", "category_id"))
PERSONS_STATUSES = ("validated", "dubious", "discarded")
LABEL_WITH_ID = re.compile(r"(?:.+ #)?([0-9]+)")  # of a taxon without a name, or with that of another
_OTHER_STATUSES = ("predicted", "unclassified", "noid", "")
_TYPES = {"[t]", "[f]"}  # which fill a second row of the header
_INNER_ARCHIVE = "Images.zip"  # the end of its name
_IMAGE = "img_file_name"
_COLUMNS = frozenset(
    {_IMAGE, "img_rank", "object_id", "object_date", "object_time", "sample_id", STATUS, CATEGORY, CATEGORY_ID}
)


@dataclass(frozen=True)
class _Object:
    line: int
    id: str
    image: str
    sample: str
    time: str
    status: str
    taxon: str
    taxon_id: str


def is_ecotaxa_table(path: Path) -> bool:
    return has_column(path, _IMAGE) or has_column(path, "object_id")


def read_ecotaxa_archive(path: Path) -> tuple[Iterator[TableRow], Path]:
    """Return the rows of all its tables, and the folder that it is unpacked in. A UVP6 puts archives within it."""

    def is_content(name: PurePath) -> bool:
        return name.suffix.lower() in IMAGE_SUFFIXES or _may_be_table(name)

    if any(_may_be_table(name) or name.name.endswith(_INNER_ARCHIVE) for name in list_members(path)):
        folder = unpack(path, lambda name: is_content(name) or name.name.endswith(_INNER_ARCHIVE))
        for inner in list(folder.rglob(f"*{_INNER_ARCHIVE}")):
            unpack(inner, is_content)
        # A table that is named as EcoTaxa's are must be read, or its fault be told.
        files = sorted(filter(_may_be_table, folder.rglob("*")))
        if tables := [file for file in files if file.name.lower().startswith("ecotaxa") or is_ecotaxa_table(file)]:
            return read_ecotaxa(tables, folder), folder
    raise FacError(f"{path} holds no EcoTaxa table; if it holds photos, unpack it and give the folder")


def _may_be_table(name: PurePath) -> bool:
    suffix = name.suffix.lower()
    return suffix == ".tsv" or (suffix == ".txt" and name.name.lower().startswith("ecotaxa"))


def read_ecotaxa(tables: Sequence[Path], root: Path) -> Iterator[TableRow]:
    """An object's first image stands for it. Only a validated annotation is a label. Paths start at ``root``."""
    by_image: dict[str, list[_Object]] = defaultdict(list)
    for table in tables:
        folder = "".join(f"{name}/" for name in table.relative_to(root).parts[:-1])
        for one in _read_objects(table):
            by_image[folder + one.image].append(one)
    labels = _label_taxa([one for shown in by_image.values() for one in shown])

    for image, shown in by_image.items():
        first = shown[0]
        # All the objects of a sample have one time, and must not be taken for a burst.
        cells = {"path": image, "group": first.id, "site": first.sample, "time": first.time}
        validated = {one.taxon_id or one.taxon: one for one in shown if one.status == "validated"}
        if len(validated) == 1:
            (one,) = validated.values()
            cells |= {"label": labels.get(one.taxon_id, one.taxon), CATEGORY_ID: one.taxon_id}
        cells["object_id"] = SEPARATOR.join(dict.fromkeys(one.id for one in shown))
        cells[STATUS] = next((status for status in PERSONS_STATUSES if any(one.status == status for one in shown)), "")
        yield TableRow(first.line, {column: cell for column, cell in cells.items() if cell})


def _read_objects(path: Path) -> Iterator[_Object]:
    by_id: dict[str, list[TableRow]] = defaultdict(list)
    try:
        for row in read_table(path, required=_IMAGE, known=_COLUMNS, may_be_blank=True, code_page="latin-1"):
            cells = {name: cell for name, cell in row.cells.items() if name in _COLUMNS}  # of up to 500 measurements
            if any(cell.lower() in _TYPES for cell in cells.values()):
                continue
            if not row.cells[_IMAGE]:
                raise FacError(f"{path}, line {row.line} has no {_IMAGE}; fill it in or delete the row")
            if (status := row.get(STATUS).lower()) not in (*PERSONS_STATUSES, *_OTHER_STATUSES):
                raise FacError(
                    f"{path}, line {row.line} has the status {status!r}; write validated, predicted or dubious"
                )
            by_id[cells.get("object_id") or cells[_IMAGE]].append(TableRow(row.line, cells))
    except NoHeaderError as error:
        raise FacError(f"{path} has no {_IMAGE!r} column; export it from EcoTaxa with its images") from error

    # 42000 is no time to EcoTaxa. It shows that a spreadsheet has dropped the zeros before each HHMMSS.
    times = {_drop_decimals(rows[0].get("object_time")) for rows in by_id.values()}
    digits = 6 if any(re.fullmatch("(2[4-9]|[3-9][0-9])[0-9]{3}", time) for time in times) else 4
    for name, rows in by_id.items():
        ranks = [_read_rank(path, row, position) for position, row in enumerate(rows)]
        shown = rows[ranks.index(min(ranks))]
        annotated = next((row for row in rows if row.get(STATUS)), shown)
        yield _Object(
            line=shown.line,
            id=name,
            image=shown.cells[_IMAGE],
            sample=shown.cells.get("sample_id", ""),
            time=_join_time(rows[0], digits),
            status=annotated.get(STATUS).lower(),
            taxon=annotated.cells.get(CATEGORY, ""),
            taxon_id=_drop_decimals(annotated.get(CATEGORY_ID)),
        )


def _label_taxa(objects: Sequence[_Object]) -> dict[str, str]:
    """Return a label for each taxon's id, which counts for more than its name. Namesakes get their ids added."""
    names: dict[str, str] = {}
    for one in objects:
        if one.taxon_id and one.status == "validated":
            names[one.taxon_id] = names.get(one.taxon_id) or one.taxon
    bearers = Counter(names.values())
    return {id: f"{name} #{id}" if name and bearers[name] > 1 else name or id for id, name in names.items()}


def _drop_decimals(cell: str) -> str:
    """Drop the zeros after a whole number's point, since EcoTaxa's numbers are all floats."""
    return re.sub(r"(?<=[0-9])[.,]0{1,2}$", "", cell)


def _read_rank(path: Path, row: TableRow, position: int) -> float:
    try:
        return float(row.get("img_rank").replace(",", ".") or position)
    except ValueError:
        raise FacError(f"{path}, line {row.line} has the img_rank {row.cells['img_rank']!r}; write a number") from None


def _join_time(row: TableRow, digits: int) -> str:
    """Join YYYYMMDD and HHMM[SS]. Other spellings are left as they are, to be read as any manifest's times."""
    date, time = (_drop_decimals(row.get(column)) for column in ("object_date", "object_time"))
    if not (date and time):
        return ""
    date = re.sub("^([0-9]{4})-?([0-9]{2})-?([0-9]{2})(?:[T ]00:00:00)?$", r"\1-\2-\3", date)
    if re.fullmatch("[0-9]{1,6}", time):
        time = time.zfill(digits).ljust(6, "0")
        time = f"{time[:2]}:{time[2:4]}:{time[4:]}"
    return f"{date}{'T' if re.fullmatch('[0-9]{4}-[0-9]{2}-[0-9]{2}', date) else ' '}{time}"
