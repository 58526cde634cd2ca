"""The Camtrap DPs that some images came from, read again and joined into one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fac.core.cells import as_unicode
from fac.core.errors import FacError
from fac.core.text import fold_name, numbered_names
from fac.core.types import Item
from fac.sources.formats.camtrap_package import Package, is_remote, is_zipped_package
from fac.sources.formats.camtrap_sites import name_sites
from fac.sources.formats.camtrap_tables import Cells
from fac.sources.readers import detect_json_format


@dataclass
class SourcePackages:
    """Each table is keyed by id. A row that two packages have is there once, as the later one has it."""

    packages: list[Package] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # the sources that are no longer there
    deployments: dict[str, Cells] = field(default_factory=dict)
    media: dict[str, Cells] = field(default_factory=dict)
    observations: dict[str, Cells] = field(default_factory=dict)
    sites: dict[str, str] = field(default_factory=dict)  # of each deployment
    folders: dict[str, Path] = field(default_factory=dict)  # that each medium's path starts at
    renamed: int = 0  # rows whose id another had
    _media_ids: dict[tuple[str, str], str] = field(default_factory=dict)  # by source, and the id there

    @classmethod
    def read(cls, items: Sequence[Item]) -> "SourcePackages":
        joined = cls()
        for source in map(Path, dict.fromkeys(item.source for item in items if "mediaID" in item.columns)):
            is_json = source.suffix.lower() == ".json"
            if not source.is_file():
                joined.lost += [str(source)] if is_json or source.suffix.lower() == ".zip" else []
            elif is_zipped_package(source) or (is_json and detect_json_format(source) == "camtrap-dp"):
                joined.packages.append(Package(source))
        # A later download takes over the rows of its media, which may stand before those that it has left out.
        joined.packages.sort(key=lambda package: str(package.descriptor.get("created", "")))
        sites = name_sites([package.deployments for package in joined.packages])
        for package, its_sites in zip(joined.packages, sites, strict=True):
            joined._join(package, its_sites)
        media = {(str(package.source), row["mediaID"]): row for package in joined.packages for row in package.media}
        for item in items:
            if _is_of_another_file(media.get((item.source, item.columns.get("mediaID", ""))), item):
                raise FacError(f"{item.source} now has another file under the mediaID of {item.id}; extract it again")
        return joined

    def find_medium(self, item: Item) -> Cells | None:
        return self.media.get(self._media_ids.get((item.source, item.columns.get("mediaID", "")), ""))

    def _join(self, package: Package, sites: list[str]) -> None:
        """Programs number their rows from 1, so an id alone does not show two rows to be one."""
        deployments, media = {}, {}
        taken = {*self.deployments, *(row["deploymentID"] for row in package.deployments)}
        for row, site in zip(package.deployments, sites, strict=True):
            key = row["deploymentID"]
            is_same = self.sites.get(key) == site and _agree(self.deployments[key], row, "deploymentStart")
            deployments[key] = self._put(self.deployments, row, "deploymentID", taken, is_same=is_same)
            self.sites[deployments[key]] = site

        taken = {*self.media, *(row["mediaID"] for row in package.media)}
        for row in package.media:
            key, row = row["mediaID"], row | {"deploymentID": deployments[row["deploymentID"]]}
            is_same = _agree(self.media.get(key, {}), row, "deploymentID", "timestamp")
            media[key] = self._put(self.media, row, "mediaID", taken, is_same=is_same)
            self._media_ids[str(package.source), key], self.folders[media[key]] = media[key], package.folder

        earlier = dict(self.observations)
        taken = {*earlier, *(row["observationID"] for row in package.observations)}
        for row in package.observations:
            links = {"deploymentID": deployments, "mediaID": media}
            row = row | {name: ids.get(row[name], row[name]) for name, ids in links.items() if name in row}
            is_same = _agree(earlier.pop(row["observationID"], {}), row, "deploymentID", "mediaID", "eventStart")
            self._put(self.observations, row, "observationID", taken, is_same=is_same)

    def _put(self, table: dict[str, Cells], row: Cells, column: str, taken: set[str], *, is_same: bool) -> str:
        key = row[column]
        if key in table and not is_same:
            key = make_unique_id(key, taken)
            taken.add(key)
            self.renamed += 1
        table[key] = row | {column: key}
        return key


def make_unique_id(wanted: str, taken: Collection[str]) -> str:
    return next(key for key in numbered_names(wanted, "~") if key not in taken)


def _is_of_another_file(medium: Cells | None, item: Item) -> bool:
    """This happens when a package has been made anew, and its media numbered differently."""
    if medium is None or is_remote(medium["filePath"]):
        return False
    listed, stored = (fold_name(path.replace("\\", "/").rpartition("/")[2]) for path in (medium["filePath"], item.path))
    return listed != stored and as_unicode(stored) != listed


def _agree(one: Cells, other: Cells, *columns: str) -> bool:
    return all(one.get(column) == other.get(column) for column in columns)
