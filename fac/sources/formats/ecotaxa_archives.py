"""The zip files that EcoTaxa exports and imports: tables with their images, and a UVP6's archives within them."""

from collections.abc import Iterator
from pathlib import Path, PurePath

from fac.core.errors import FacError
from fac.core.images import IMAGE_SUFFIXES
from fac.sources.archives import member_names, unpacked
from fac.sources.formats.ecotaxa import is_ecotaxa_table, read_ecotaxa
from fac.sources.tables import TableRow


def read_ecotaxa_archive(path: Path) -> tuple[Iterator[TableRow], Path]:
    """Its rows, and the folder that it is unpacked in."""
    if not any(_may_be_table(name) or _is_inner_archive(name) for name in member_names(path)):
        raise _no_table(path)
    folder = unpacked(path, lambda name: _is_content(name) or _is_inner_archive(name))
    for inner in [file for file in folder.rglob("*") if _is_inner_archive(file)]:
        unpacked(inner, _is_content)
    tables = sorted(file for file in folder.rglob("*") if _may_be_table(file) and _is_table(file))
    if not tables:
        raise _no_table(path)
    return read_ecotaxa(tables, folder), folder


def _is_table(file: Path) -> bool:
    """One that is named as EcoTaxa's are must be read, or its fault be told."""
    return file.name.lower().startswith("ecotaxa") or is_ecotaxa_table(file)


def _may_be_table(name: PurePath) -> bool:
    suffix = name.suffix.lower()
    return suffix == ".tsv" or (suffix == ".txt" and name.name.lower().startswith("ecotaxa"))


def _is_content(name: PurePath) -> bool:
    return name.suffix.lower() in IMAGE_SUFFIXES or _may_be_table(name)


def _is_inner_archive(name: PurePath) -> bool:
    return name.name.endswith("Images.zip")


def _no_table(path: Path) -> FacError:
    return FacError(f"{path} holds no EcoTaxa table; if it holds photos, unpack it and give the folder")
