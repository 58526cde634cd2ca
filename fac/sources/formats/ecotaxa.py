"""EcoTaxa's tables, and the archives that hold them with their images: a row for each object's image."""

import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.files import staged_folder
from fac.core.images import IMAGE_SUFFIXES
from fac.sources.tables import TableRow, read_table

SEPARATOR = " | "  # between the ids of objects that share an image
_TYPES = ("[t]", "[f]")  # which fill a second row of the header
_STATUSES = ("validated", "predicted", "dubious", "discarded", "unclassified", "")
_COLUMNS = frozenset({"img_file_name", "img_rank", "object_id", "object_date", "object_time", "sample_id"})
STATUS, _CATEGORY, CATEGORY_ID = (f"object_annotation_{name}" for name in ("status", "category", "category_id"))
# Round numbers. Photos barely shrink, and tables to about a tenth.
_MOST_EXPANSION, _ALWAYS_UNPACKED = 50, 100 << 20
_MOST_MEMBERS = 2_000_000


def is_ecotaxa_table(path: Path) -> bool:
    with path.open("rb") as file:
        cells = set(re.findall(rb"[^\s\",;|\xef\xbb\xbf]+", file.read(1 << 16).lower()))
    return b"path" not in cells and bool(cells & {b"object_id", b"img_file_name"})


def read_ecotaxa(path: Path, folder: str = "") -> Iterator[TableRow]:
    """An object's first image stands for it. Only a validated annotation is a label. Paths start with ``folder``."""
    objects: dict[str, TableRow] = {}
    for row in read_table(path, required="img_file_name", known=_COLUMNS | {STATUS, _CATEGORY, CATEGORY_ID}):
        if row.cells["img_file_name"].lower() not in _TYPES:
            if (status := row.cells.get(STATUS, "").lower()) not in _STATUSES:
                raise FacError(
                    f"{path}, line {row.line} has the status {status!r}; write validated, predicted or dubious"
                )
            name = row.cells.get("object_id") or row.cells["img_file_name"]
            objects[name] = min(objects.get(name, row), row, key=lambda row: row.cells.get("img_rank", "").zfill(9))
    by_image: dict[str, dict[str, TableRow]] = defaultdict(dict)
    for name, row in objects.items():
        by_image[row.cells["img_file_name"]][name] = row
    for image, shown in by_image.items():
        (name, row), *_ = shown.items()
        # All the objects of a sample have one time, and must not be taken for a burst.
        cells = {"path": folder + image, "group": name, "site": row.cells.get("sample_id", ""), "time": _time(row)}
        validated = {name: row for name, row in shown.items() if row.cells.get(STATUS, "").lower() == "validated"}
        taxa = {(row.cells.get(_CATEGORY, ""), row.cells.get(CATEGORY_ID, "")) for row in validated.values()}
        if len(taxa) == 1:
            taxon, taxon_id = taxa.pop()
            cells |= {"label": taxon or taxon_id, CATEGORY_ID: taxon_id}
        cells["object_id"] = SEPARATOR.join(shown)
        if validated and "label" not in cells:
            cells[STATUS] = "validated"
        yield TableRow(row.line, {column: cell for column, cell in cells.items() if cell})


def _time(row: TableRow) -> str:
    """From YYYYMMDD and HHMMSS, of which spreadsheets drop the leading zeros."""
    date, time = (re.sub("[-:]", "", row.cells.get(name, "")) for name in ("object_date", "object_time"))
    if not re.fullmatch("[0-9]{8} [0-9]{1,6}", f"{date} {time}"):
        return ""
    time = time.zfill(6)
    return f"{date[:4]}-{date[4:6]}-{date[6:]}T{time[:2]}:{time[2:4]}:{time[4:]}"


def read_unpacked(folder: Path) -> Iterator[TableRow]:
    for table in sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".tsv"):
        yield from read_ecotaxa(table, "".join(f"{name}/" for name in table.relative_to(folder).parts[:-1]))


def unpacked(path: Path) -> Path:
    """A folder beside the archive with its tables and images. It is named by their content, and made only once."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = _members(path, archive)
            content = digest([(member.filename, member.CRC) for member in members])[:8]
            folder = path.resolve().with_name(f"{path.stem}-{content}")
            if not folder.exists():
                _check_room(path, sum(member.file_size for member in members))
                with staged_folder(folder) as staged:
                    archive.extractall(staged, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise FacError(f"{path} cannot be unpacked ({error}); download it again, or give its .tsv file") from error
    return folder


def _members(path: Path, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    if len(archive.infolist()) > _MOST_MEMBERS:
        raise FacError(f"{path} holds more than the limit of {_MOST_MEMBERS:,} files; export it in parts")
    members = []
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts:
            raise FacError(f"{path} holds {member.filename!r}, which would lie outside its folder; export it again")
        if name.suffix.lower() in IMAGE_SUFFIXES | {".tsv"} and not name.name.startswith("."):
            member.filename = str(name)
            members.append(member)
    if not any(member.filename.lower().endswith(".tsv") for member in members):
        raise FacError(f"{path} holds no EcoTaxa table; if it holds photos, unpack it and give the folder")
    return members


def _check_room(path: Path, size: int) -> None:
    if size > max(_MOST_EXPANSION * path.stat().st_size, _ALWAYS_UNPACKED):
        raise FacError(f"{path} would grow to {size / 1e9:.1f} GB, too much for photos; if that is right, unpack it")
    if size > shutil.disk_usage(path.resolve().parent).free:
        raise FacError(f"{path} needs {size / 1e9:.1f} GB beside it to be unpacked; free some, or move it")
