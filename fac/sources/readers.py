"""Which reader turns a file into a manifest's rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from fac.core.errors import FacError
from fac.sources.boxes import BOX_COLUMNS
from fac.sources.formats.camtrap_dp import read_camtrap_dp
from fac.sources.formats.camtrap_package import Package, is_zipped_package
from fac.sources.formats.ecotaxa import is_ecotaxa_table, read_ecotaxa, read_ecotaxa_archive
from fac.sources.formats.megadetector import WHAT, read_megadetector
from fac.sources.formats.speciesnet import read_speciesnet
from fac.sources.tables import NoHeaderError, TableRow, has_column, read_table
from fac.sources.text_files import read_json_as

COLUMNS = frozenset({"path", "label", "truth", "session", "split", "group"}) | BOX_COLUMNS
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".parquet"})
MANIFEST_SUFFIXES = TABLE_SUFFIXES | {".json", ".zip"}
_DETECTORS = {"megadetector": read_megadetector, "speciesnet": read_speciesnet}


class _Outline(msgspec.Struct):
    resources: msgspec.Raw = msgspec.Raw()
    predictions: msgspec.Raw = msgspec.Raw()


def detect_json_format(path: Path) -> str:
    outline = read_json_as(path, _Outline, WHAT)
    return "camtrap-dp" if outline.resources else "speciesnet" if outline.predictions else "megadetector"


def is_ecotaxa(path: Path, columns: Mapping[str, str]) -> bool:
    """Whether a source is EcoTaxa's. The ``columns`` of one of its rows spare most others from being read again."""
    return "object_id" in columns and (path.suffix.lower() == ".zip" or not has_column(path, "path"))


def check_no_threshold(path: Path, threshold: float | None) -> None:
    if threshold is not None:
        raise FacError(f"--threshold is for a MegaDetector file or SpeciesNet's, which {path} is not; leave it out")


def read_rows(path: Path, threshold: float | None, root: Path | None = None) -> tuple[Iterator[TableRow], Path]:
    """Return the file's rows, and the folder that their paths start at. ``threshold`` is for a detector's file.

    A package's remote media are looked for under ``root``.
    """
    suffix = path.suffix.lower()
    if suffix == ".json" and (read_detections := _DETECTORS.get(detect_json_format(path))):
        return read_detections(path, threshold), path.parent
    check_no_threshold(path, threshold)
    if suffix == ".json" or is_zipped_package(path):
        package = Package(path)
        return read_camtrap_dp(package, root), package.folder
    if suffix == ".zip":
        return read_ecotaxa_archive(path)
    return _read_table_rows(path), path.parent


def _read_table_rows(path: Path) -> Iterator[TableRow]:
    try:
        yield from read_table(path, required="path", known=COLUMNS)
    except NoHeaderError:
        if not is_ecotaxa_table(path):
            raise
        yield from read_ecotaxa([path], path.parent)
