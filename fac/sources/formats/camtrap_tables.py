"""The three tables of a Camera Trap Data Package, with their cells as the standard spells them."""

import re
from collections.abc import Iterator
from math import inf
from pathlib import Path

from fac.core.errors import FacError
from fac.core.text import MISSING
from fac.core.times import NoTime, read_time
from fac.sources.tables import read_table
from fac.sources.time_columns import ADVICE, put_year_first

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
_NUMBERS = {  # with their least and greatest values
    "latitude": (-90, 90),
    "longitude": (-180, 180),
    "individualPositionAngle": (-90, 90),
    "classificationProbability": (0, 1),
    **dict.fromkeys(BOX, (-inf, inf)),  # the manifest's reader checks a box
    **dict.fromkeys(["cameraHeight", "cameraDepth", "detectionDistance"], (0, inf)),
    **dict.fromkeys(["individualPositionRadius", "individualSpeed"], (0, inf)),
}
_INTEGERS = {
    "coordinateUncertainty": (1, inf),
    "cameraDelay": (0, inf),
    "cameraTilt": (-90, 90),
    "cameraHeading": (0, 360),
    "count": (1, inf),
}
_BOOLEANS = {"timestampIssues", "baitUse", "filePublic", "favorite"}
_TRUTHS = {"true": "true", "yes": "true", "1": "true", "false": "false", "no": "false", "0": "false"}
_CHOICES = {
    "featureType": "roadPaved roadDirt trailHiking trailGame roadUnderpass roadOverpass roadBridge culvert burrow "
    "nestSite carcass waterSource fruitingTree",
    "captureMethod": "activityDetection timeLapse",
    "observationLevel": "media event",
    "observationType": "animal human vehicle blank unknown unclassified",
    "cameraSetupType": "setup calibration",
    "lifeStage": "adult subadult juvenile",
    "sex": "female male",
    "classificationMethod": "human machine",
}
# Sites, labels and records depend on these.
_ESSENTIAL = {"latitude", "longitude", "timestampIssues", "observationType", "classificationMethod", *BOX, *TIMES}
_ESSENTIAL -= {"classificationTimestamp"}
_TYPED = {*TIMES, *_NUMBERS, *_INTEGERS, *_BOOLEANS, *_CHOICES}
_STANDARD_TIME = re.compile(r"[0-9-]{10}T[0-9:]{8}(Z|[-+][0-9]{2}:[0-9]{2})")


def id_column(table: str) -> str:
    return _REQUIRED[table][0]


def read_cells(file: Path, table: str) -> Iterator[Cells]:
    """Yield the table's rows, undoing what a spreadsheet does. Columns that the standard lacks stay as they are.

    A value that the standard forbids is refused if anything depends on it, and otherwise moved to a column of its own.
    """
    spelling = {column.lower(): column for column in COLUMNS[table].split()}
    rows = list(read_table(file, required=id_column(table).lower(), known=frozenset(spelling), may_be_blank=True))
    for row in put_year_first(rows, {column.lower() for column in TIMES}):
        cells = {}
        for name, cell in row.cells.items():
            column = spelling.get(name, name)
            is_typed = name in spelling and column in _TYPED
            if cell in _MISSING or (is_typed and cell in MISSING):
                continue
            try:
                cells[column] = _standardise(column, cell) if is_typed else cell
            except ValueError as fault:
                if column in _ESSENTIAL:
                    raise FacError(f"{file}, line {row.line} has the {column} {cell!r}, which {fault}") from None
                cells[f"{column} as given"] = cell
        if lacking := [column for column in _REQUIRED[table] if column not in cells]:
            raise FacError(f"{file}, line {row.line} has no {lacking[0]}, which the standard requires; fill it in")
        yield cells


def _standardise(column: str, cell: str) -> str:
    if column in TIMES:
        return _standardise_time(column, cell)
    if column in _NUMBERS:
        return _standardise_number(
            cell.replace(",", "."), r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", *_NUMBERS[column]
        )
    if column in _INTEGERS:
        return _standardise_number(re.sub(r"[.,]0{1,2}$", "", cell), r"[-+]?[0-9]+", *_INTEGERS[column])
    choices = _TRUTHS if column in _BOOLEANS else {choice.lower(): choice for choice in _CHOICES[column].split()}
    if cell.lower() not in choices:
        raise ValueError(f"the standard lacks; write one of {', '.join(dict.fromkeys(choices.values()))}")
    return choices[cell.lower()]


def _standardise_number(cell: str, form: str, least: float, most: float) -> str:
    number = cell.replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(form, number):
        raise ValueError("is not a plain number; write one such as 0.5")
    if not least <= float(number) <= most:
        raise ValueError(f"is not between {least} and {most}; correct it")
    return number


def _standardise_time(column: str, cell: str) -> str:
    try:
        time = read_time(cell)
    except NoTime as cause:
        raise ValueError(f"{cause}; {ADVICE}") from None
    if column == "deploymentEnd" and ":" not in cell and not time.hour:  # a date stands for its whole day
        time = time.replace(hour=23, minute=59, second=59)
    return cell if _STANDARD_TIME.fullmatch(cell) else time.isoformat()
