"""A package's media and deployments: all that the source packages had, and those of the other images."""

import mimetypes
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePosixPath

from fac.core.errors import FacError
from fac.core.text import counted
from fac.core.times import as_instants, elapsed
from fac.core.types import Item
from fac.exchange.folders import claim_name
from fac.exchange.source_packages import make_unique_id
from fac.exchange.survey import NOTHING_DEPLOYED, Deployment, Survey
from fac.exchange.table import Result, Written
from fac.sources.formats.camtrap_package import is_remote, is_within
from fac.sources.formats.camtrap_tables import Cells

_MEDIA_TYPES = {".webp": "image/webp", ".heic": "image/heic", ".heif": "image/heif", ".mts": "video/mp2t"}


@dataclass
class Medium:
    cells: Cells
    results: list[Result] = field(default_factory=list)  # of its boxes or frames; none if the store lacks it
    file: Path | None = None  # where a source package has it


def list_media(results: Sequence[Result], survey: Survey) -> tuple[list[Medium], Written]:
    """Also say which results they hold. Copies of a photo at one site and time are one medium."""
    sources = survey.sources
    media = {
        key: Medium(dict(row), file=sources.folders[key] / row["filePath"] if is_within(row["filePath"]) else None)
        for key, row in sources.media.items()
    }
    known: dict[tuple[str, str, datetime | None], Medium] = {}  # by path or hash, site and time
    others: dict[int, Item] = {}  # by their place among the results
    for row, result in enumerate(results):
        item = result.item
        if packaged := sources.find_medium(item):
            medium = known[item.hash or item.path, survey.find_site(item), item.time] = media[packaged["mediaID"]]
            medium.results.append(result)
        else:
            others[row] = item

    left_out = set()
    for (row, item), deployment in zip(others.items(), _choose_deployments([*others.values()], survey), strict=True):
        if deployment is None:
            left_out.add(row)
            continue
        keys = [(content, deployment.site, item.time) for content in (item.path, item.hash) if content]
        if not (found := next(filter(None, map(known.get, keys)), None)):
            key = make_unique_id(f"m{len(media) + 1}", media)
            found = media[key] = Medium({"mediaID": key, "deploymentID": deployment.id})
        known |= dict.fromkeys(keys, found)
        found.results.append(results[row])
    if not media:
        raise FacError(NOTHING_DEPLOYED)
    _complete(list(media.values()))
    why = "without a site or time, or taken outside the deployments"
    notes = [f"left out: {counted(len(left_out), 'image')} {why}"] if left_out else []
    return list(media.values()), Written([result for row, result in enumerate(results) if row not in left_out], notes)


def _choose_deployments(items: Sequence[Item], survey: Survey) -> list[Deployment | None]:
    """Where a site had several at that time, an image goes by its folders, or with the others of its card."""
    choices = []
    cards: dict[Path, set[str]] = defaultdict(set)
    for item in items:
        found = survey.active_at(survey.list_candidates(item), time) if item.path and (time := item.time) else []
        choices.append([one for one in found if one.id in item.id.split("/")[:-1]] or found)
        if len(choices[-1]) == 1:
            cards[Path(item.path).parent].add(choices[-1][0].id)
    for item, found in zip(items, choices, strict=True):
        if len(found) > 1:
            ids = " or ".join(one.id for one in found)
            found[:] = [one for one in found if one.id in cards[Path(item.path).parent]] or found
            if len(found) > 1 and not _follow_each_other(found):
                raise FacError(
                    f"{item.id} may be of the deployment {ids}, which overlap at {found[0].site}; give each an id in "
                    "the survey file, and name the photos' folders after those, or give a manifest's deployment column"
                )
    return [found[0] if found else None for found in choices]


def _follow_each_other(deployments: Sequence[Deployment]) -> bool:
    """Whether they share only the day on which the card was changed."""
    first, second, *others = deployments
    edges = [(one.end, other.start) for one, other in [(first, second), (second, first)]]
    return not others and any(end and start and elapsed(start, end).days < 1 for end, start in edges)


def _complete(media: Sequence[Medium]) -> None:
    """Fill in what the standard requires. A file keeps its path in its package, unless another has that."""
    taken = {"datapackage.json", "deployments.csv", "media.csv", "observations.csv"}
    unplaced = []
    for medium in media:
        path = medium.cells.get("filePath", "")
        if (is_remote(path) and not path.lower().startswith("file:")) or (medium.file and path.casefold() not in taken):
            taken.add(path.casefold())
        else:
            unplaced.append(medium)
    names = {path.removeprefix("media/") for path in taken}
    for medium in unplaced:
        path = medium.cells.get("filePath") or medium.results[0].item.path
        file = PurePosixPath(path.replace("\\", "/"))
        medium.cells.setdefault("fileName", file.name)
        medium.cells["filePath"] = "media/" + claim_name(re.sub(r"\.+(?=\.|$)", "", file.stem), file.suffix, names)
    for medium in media:
        cells, suffix = medium.cells, PurePosixPath(medium.cells["filePath"]).suffix.lower()
        if "timestamp" not in cells:
            if not (medium.results and (time := medium.results[0].item.time)):
                raise FacError(f"the Camtrap DP's medium {cells['mediaID']!r} has no timestamp; fill it in")
            cells["timestamp"] = time.isoformat()
        cells.setdefault("filePublic", "false")
        if "fileMediatype" not in cells:
            guess = _MEDIA_TYPES.get(suffix) or mimetypes.guess_type(f"file{suffix}")[0]
            cells["fileMediatype"] = guess or f"image/{suffix[1:]}"


def list_deployments(media: Sequence[Medium], survey: Survey, stored: Iterable[Item]) -> tuple[list[Cells], list[str]]:
    """Also return notes. A deployment without media says that a camera saw nothing, so no ``stored`` image may fit."""
    times: dict[str, list[datetime]] = defaultdict(list)
    for medium in media:
        times[medium.cells["deploymentID"]].append(survey.with_zone(datetime.fromisoformat(medium.cells["timestamp"])))
    idle = {key for key, one in survey.deployments.items() if key not in times and _is_complete(one)}
    is_known = False
    for item in stored if idle - survey.sources.deployments.keys() else ():
        is_known, possible = True, survey.list_candidates(item)
        idle -= {one.id for one in (survey.active_at(possible, item.time) if item.time else possible)}
    listed = {*times, *survey.sources.deployments, *(idle if is_known else ())}
    places = {site: survey.sources.deployments[key] for key, site in survey.sources.sites.items()}
    rows = [
        _describe_deployment(one, times[key], survey.sources.deployments.get(key), places.get(one.site))
        for key, one in survey.deployments.items()
        if key in listed
    ]
    left_out = len(survey.deployments) - len(rows)
    note = f"left out: {counted(left_out, 'deployment')} of the survey, for which this export has no images"
    return rows, [note] if left_out else []


def _is_complete(one: Deployment) -> bool:
    return None not in (one.start, one.end, one.latitude, one.longitude)


def _describe_deployment(
    one: Deployment, times: list[datetime], packaged: Cells | None, namesake: Cells | None
) -> Cells:
    """``namesake`` is a package's deployment at the same site."""
    place = namesake or {"locationID": one.site, "locationName": one.site}
    cells = dict(packaged or {name: place[name] for name in ("locationID", "locationName") if name in place})
    cells["deploymentID"] = one.id
    if namesake is None:
        cells["locationName"] = one.site
    for name, number in [("latitude", one.latitude), ("longitude", one.longitude)]:
        if number is not None and float(cells.get(name, "nan")) != number:
            cells[name] = str(number)
    if not (one.start and one.end):
        if not times:
            raise FacError(f"the deployment {one.id!r} has no media and no dates; give its dates with --survey")
        comment = "Its start or end is the time of its first or last medium."
        cells["deploymentComments"] = " | ".join(filter(None, [cells.get("deploymentComments"), comment]))
    ordered = [time for _, time in sorted(zip(as_instants(times), times, strict=True), key=lambda pair: pair[0])]
    for name, edge in [("deploymentStart", one.start or ordered[0]), ("deploymentEnd", one.end or ordered[-1])]:
        if name not in cells or datetime.fromisoformat(cells[name]).isoformat() != edge.isoformat():
            cells[name] = edge.isoformat()
    return cells
