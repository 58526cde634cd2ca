"""A Camera Trap Data Package: a row for each medium, or each box in it, with people's identifications as labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from fac.core.errors import FacError
from fac.sources.formats.camtrap_observations import (
    box_of,
    excluded_kind,
    human_labels,
    in_events_of_people,
    is_by_a_person,
    observations_by_medium,
)
from fac.sources.formats.camtrap_package import Package, is_remote
from fac.sources.formats.camtrap_sites import name_sites
from fac.sources.formats.camtrap_tables import Cells
from fac.sources.tables import TableRow

IDENTIFIED, SEPARATOR = "identified", " | "  # the column of the names that people gave a frame, other than its label
EVENT_TYPE = "eventObservationType"  # the column that says "human" of a frame in an event with a person


def is_sound(medium: Cells) -> bool:
    return medium.get("fileMediatype", "").startswith("audio/")


def read_camtrap_dp(package: Package, root: Path | None) -> Iterator[TableRow]:
    """Remote media are looked for under ``root``. A row's line is its medium's place, from 1."""
    ids = (deployment["deploymentID"] for deployment in package.deployments)
    sites = dict(zip(ids, name_sites([package.deployments])[0], strict=True))
    observations = observations_by_medium(package.media, package.observations)
    with_people = in_events_of_people(package.media, package.observations)
    copies = _find_copies(package.media, root) if root else {}
    if package.media and not copies and all(is_remote(medium["filePath"]) for medium in package.media):
        raise FacError(
            f"{package.source} only links to its media, as to {package.media[0]['filePath']}; download them, each "
            "under its fileName or mediaID, and pass their folder as --root"
        )
    for number, medium in enumerate(package.media, 1):
        cells = {"path": copies.get(medium["mediaID"], medium["filePath"]), "site": sites[medium["deploymentID"]]}
        cells |= {name: medium[name] for name in ("deploymentID", "mediaID")} | {"time": medium.get("timestamp", "")}
        if medium["mediaID"] in with_people:
            cells[EVENT_TYPE] = "human"
        if is_remote(cells["path"]):
            yield TableRow(number, cells, unread="a remote file, which is not downloaded")
        elif is_sound(medium):
            yield TableRow(number, cells, unread="a sound file")
        else:
            yield from _list_rows(number, cells, observations[medium["mediaID"]])


def _find_copies(media: Sequence[Cells], root: Path) -> dict[str, str]:
    """Return the path of each remote medium's copy, by id. Cameras reuse their names, so a name must fit only one."""
    remote = [medium for medium in media if is_remote(medium["filePath"])]
    files: dict[str, list[str]] = defaultdict(list)
    for file in root.rglob("*") if remote else ():
        if file.is_file():
            for key in (f"{file.parent.name}/{file.name}", file.name, f"id:{file.stem}"):
                files[key].append(file.relative_to(root).as_posix())

    def keys(medium: Cells) -> list[str]:
        name = medium.get("fileName") or PurePosixPath(medium["filePath"].partition("?")[0]).name
        return [f"{medium['deploymentID']}/{name}", name, f"id:{medium['mediaID']}"]

    wanted = Counter(key for medium in media for key in keys(medium))
    found: dict[str, str] = {}
    for medium in remote:
        for key in keys(medium):
            # A file that bears another medium's name is that one's, even if this one has its stem for an id.
            if wanted[key] == len(files[key]) == 1 and not (key[:3] == "id:" and wanted[Path(files[key][0]).name]):
                found.setdefault(medium["mediaID"], files[key][0])
    return found


def _list_rows(number: int, cells: Cells, observations: list[Cells]) -> Iterator[TableRow]:
    """Yield a row for each box, or else one for the frame, which is excluded if a person or vehicle is in it."""
    kinds = set(map(excluded_kind, observations)) - {""}
    by_box: dict[str, list[Cells]] = defaultdict(list)
    for row in observations:
        if not excluded_kind(row):
            by_box[box_of(row)].append(row)
    of_frame = by_box.pop("", [])
    unboxed = human_labels(of_frame) - human_labels(row for rows in by_box.values() for row in rows)
    if kinds:
        yield TableRow(number, cells | _make_identified_cell(unboxed), excluded=min(kinds))
    for box, of_box in by_box.items():
        yield TableRow(number, cells | {"box": box} | _make_label_cells(of_box, unboxed))
    if not by_box and not kinds:
        yield TableRow(number, cells | _make_label_cells(of_frame, set()))


def _make_label_cells(observations: list[Cells], others: set[str]) -> Cells:
    """Return the cells for what people have identified. There is a label only if all of them gave the same name."""
    names = human_labels(observations)
    if len(names) == 1 and all(human_labels([row]) for row in observations if is_by_a_person(row)):
        return {"label": min(names)} | _make_identified_cell(others)
    return _make_identified_cell(names | others)


def _make_identified_cell(names: set[str]) -> Cells:
    return {IDENTIFIED: SEPARATOR.join(sorted(names))} if names else {}
