"""The three tables of a Camera Trap Data Package, with their cells as the standard spells them."""

import re
from collections.abc import Iterator
from pathlib import Path

from fac.core.errors import FacError
from fac.core.times import NoTime, read_time
from fac.sources.tables import read_table
from fac.sources.time_columns import ADVICE, with_year_first

Cells = dict[str, str]  # a row, without its empty cells

# The standard wants every column, in this order. The first is the row's id.
COLUMNS = {
    "deployments": "deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart "
    "deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt cameraHeading "
    "detectionDistance timestampIssues baitUse featureType habitat deploymentGroups deploymentTags deploymentComments",
    "media": "mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype exifData "
    "favorite mediaComments",
    "observations": "observationID deploymentID mediaID eventID eventStart eventEnd observationLevel observationType "
    "cameraSetupType scientificName count lifeStage sex behavior individualID individualPositionRadius "
    "individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight classificationMethod classifiedBy "
    "classificationTimestamp classificationProbability observationTags observationComments",
}
BOX = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")
TIMES = ("deploymentStart", "deploymentEnd", "timestamp", "eventStart", "eventEnd", "classificationTimestamp")

_MISSING = frozenset({"", "NA", "NaN", "nan"})  # as the standard lists them
_REQUIRED = {
    "deployments": ("deploymentID",),
    "media": ("mediaID", "deploymentID", "filePath"),
    "observations": ("observationID", "deploymentID", "observationType"),
}
_NUMBERS = {"latitude", "longitude", "cameraHeight", "cameraDepth", "detectionDistance", "classificationProbability"}
_NUMBERS |= {*BOX, "individualPositionRadius", "individualPositionAngle", "individualSpeed"}
_INTEGERS = {"coordinateUncertainty", "cameraDelay", "cameraTilt", "cameraHeading", "count"}
_BOOLEANS = {"timestampIssues", "baitUse", "filePublic", "favorite"}
_TRUTHS = {"true": "true", "yes": "true", "1": "true", "false": "false", "no": "false", "0": "false"}
_CHOICES = {
    "observationType": ("animal", "human", "vehicle", "blank", "unknown", "unclassified"),
    "classificationMethod": ("human", "machine"),
}
_STANDARD_TIME = re.compile(r"[0-9-]{10}T[0-9:]{8}(Z|[-+][0-9]{2}:[0-9]{2})")


def id_column(table: str) -> str:
    return _REQUIRED[table][0]


def read_cells(file: Path, table: str) -> Iterator[Cells]:
    """What a spreadsheet does to a table is undone. Columns that the standard lacks stay as they are."""
    spelling = {column.lower(): column for column in COLUMNS[table].split()}
    rows = list(read_table(file, required=id_column(table).lower(), known=frozenset(spelling), may_be_blank=True))
    for row in with_year_first(rows, [column.lower() for column in TIMES]):
        place, cells = f"{file}, line {row.line}", {}
        for name, cell in row.cells.items():
            if cell not in _MISSING:
                cells[spelling.get(name, name)] = _standard(spelling[name], cell, place) if name in spelling else cell
        if lacking := [column for column in _REQUIRED[table] if column not in cells]:
            raise FacError(f"{place} has no {lacking[0]}, which the standard requires; fill it in")
        yield cells


def _standard(column: str, cell: str, place: str) -> str:
    if column in TIMES:
        return _time(column, cell, place)
    if column in _NUMBERS:
        number = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
        if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", number):
            raise FacError(f"{place} has the {column} {cell!r}; write a plain number, such as 0.5")
        return number
    if column in _INTEGERS:
        return re.sub(r"[.,]0{1,2}$", "", cell)
    if column in _BOOLEANS:
        if cell.lower() not in _TRUTHS:
            raise FacError(f"{place} has the {column} {cell!r}; write true or false")
        return _TRUTHS[cell.lower()]
    if column in _CHOICES and cell.lower() not in _CHOICES[column]:
        raise FacError(f"{place} has the {column} {cell!r}; write {' or '.join(_CHOICES[column])}")
    return cell.lower() if column in _CHOICES else cell


def _time(column: str, cell: str, place: str) -> str:
    try:
        time = read_time(cell)
    except NoTime as cause:
        raise FacError(f"{place} has the {column} {cell!r}, which {cause}; {ADVICE}") from None
    if column == "deploymentEnd" and ":" not in cell and not time.hour:  # a date stands for its whole day
        time = time.replace(hour=23, minute=59, second=59)
    return cell if _STANDARD_TIME.fullmatch(cell) else time.isoformat()
