"""A Camera Trap Data Package on disk: its descriptor and tables, in a folder or in an archive."""

from collections import Counter
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec

from fac.core.errors import FacError
from fac.sources.archives import list_members, unpack
from fac.sources.formats.camtrap_tables import Cells, id_column, read_cells
from fac.sources.text_files import read_json_as

DESCRIPTOR = "datapackage.json"
_WHAT = "a Camtrap DP"


class _Resource(msgspec.Struct):
    name: str


class _Descriptor(msgspec.Struct):
    resources: list[_Resource]
    project: dict[str, Any] = {}
    contributors: list[dict[str, Any]] = []
    taxonomic: list[dict[str, Any]] = []


def is_zipped_package(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and bool(_list_descriptors(path))


def _list_descriptors(archive: Path) -> list[PurePosixPath]:
    return [name for name in list_members(archive) if name.name == DESCRIPTOR]


def is_remote(place: str) -> bool:
    return "://" in place


def is_within(place: str) -> bool:
    """Whether the standard allows it as the path of a file in the package."""
    return not (place.startswith((".", "/", "~")) or ".." in place or ":" in place or "\\" in place)


def files_of(resource: dict[str, Any]) -> list[str]:
    """Return the paths of a resource's files, since a table may come in parts."""
    places = resource.get("path", [])
    return [place for place in (places if isinstance(places, list) else [places]) if isinstance(place, str)]


class Package:
    """The tables are read when they are first used. ``source`` is the descriptor, or an archive that holds it."""

    def __init__(self, source: Path) -> None:
        self.source = path = source
        if source.suffix.lower() == ".zip":
            name, *others = _list_descriptors(source)
            if others:
                raise FacError(f"{source} holds several packages; unpack it, and give one {DESCRIPTOR} at a time")
            path = unpack(source, lambda name: True) / name
        self.folder = path.parent
        read_json_as(path, _Descriptor, _WHAT)
        self.descriptor = read_json_as(path, dict[str, Any], _WHAT)

    @cached_property
    def deployments(self) -> list[Cells]:
        return self._read_distinct("deployments")

    @cached_property
    def media(self) -> list[Cells]:
        known, media = {row["deploymentID"] for row in self.deployments}, self._read_distinct("media")
        if unknown := next((row["deploymentID"] for row in media if row["deploymentID"] not in known), None):
            raise FacError(f"{self.source} has a medium of the deployment {unknown!r}, but no such one; add it")
        return media

    @cached_property
    def observations(self) -> list[Cells]:
        return self._read_table("observations")

    def _read_table(self, name: str) -> list[Cells]:
        resource: dict[str, Any] = next((each for each in self.descriptor["resources"] if each["name"] == name), {})
        files = [self.folder / place for place in files_of(resource)]
        if not files or not all(file.is_file() for file in files):
            raise FacError(f"{self.source} has no file of {name} beside it; download and unpack the whole package")
        return [cells for file in files for cells in read_cells(file, name)]

    def _read_distinct(self, name: str) -> list[Cells]:
        """Rows that are the same throughout are one."""
        rows, column = list({tuple(row.items()): row for row in self._read_table(name)}.values()), id_column(name)
        if repeated := [key for key, count in Counter(row[column] for row in rows).items() if count > 1]:
            raise FacError(f"{self.source} has two {name} with the {column} {repeated[0]!r}; change or delete one")
        return rows
