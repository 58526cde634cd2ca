"""A survey's sites and deployments, from its TOML file and from the packages that the images came from."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from fac.core.errors import FacError
from fac.core.text import as_name, site_key
from fac.core.times import NoTime, elapsed, parse_time, read_time
from fac.core.types import Item, StrPath
from fac.exchange.source_packages import SourcePackages, make_unique_id
from fac.sources.formats.camtrap_tables import Cells
from fac.sources.text_files import read_text

NOTHING_DEPLOYED = "no image was taken within a deployment of its site; check the dates, and the cameras' clocks"
_ZERO = timedelta(0)
Design = Literal["simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted", "opportunistic"]


class Contributor(msgspec.Struct, omit_defaults=True):
    title: str
    role: Literal["contact", "principalInvestigator", "rightsHolder", "publisher", "contributor"] | None = None
    email: str | None = None
    path: str | None = None
    organization: str | None = None


class Deployment(msgspec.Struct, forbid_unknown_fields=True):
    """One camera at one site, from when it was set up until it was taken down."""

    site: str
    latitude: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, msgspec.Meta(ge=-180, le=180)] | None = None
    start: datetime | None = None
    end: datetime | None = None
    id: str = ""


class SurveyFile(msgspec.Struct, forbid_unknown_fields=True):
    """What photos cannot tell: who made the survey and how, and where and when each camera stood."""

    title: str | None = None
    contributors: list[Contributor] = []
    sampling_design: Design | None = None
    capture_method: list[Literal["activityDetection", "timeLapse"]] = []
    individual_animals: bool | None = None
    utc_offset: Annotated[str, msgspec.Meta(pattern=r"^[+-](0[0-9]|1[0-4]):[0-5][0-9]$")] | None = None
    deployments: list[Deployment] = []
    scientific_names: dict[str, str] = {}


@dataclass
class Survey:
    file: SurveyFile
    sources: SourcePackages
    deployments: dict[str, Deployment]  # by id, which each has

    @cached_property
    def by_site(self) -> dict[str, list[Deployment]]:
        found: dict[str, list[Deployment]] = {}
        for deployment in self.deployments.values():
            found.setdefault(deployment.site, []).append(deployment)
        return found

    @cached_property
    def zone(self) -> tzinfo | None:
        """The time zone of the clocks that record none."""
        return datetime.strptime(self.file.utc_offset, "%z").tzinfo if self.file.utc_offset else None

    @cached_property
    def _spellings(self) -> dict[str, str]:
        counts = Counter(map(site_key, self.by_site))
        return {site_key(site): site for site in self.by_site if counts[site_key(site)] == 1}

    def spell_site(self, name: str) -> str:
        """Spell a site as the survey does, if only one of its sites can be meant."""
        name = as_name(name)
        return name if name in self.by_site or not name else self._spellings.get(site_key(name), name)

    def find_site(self, item: Item) -> str:
        own = self.find_deployment(item)
        return own.site if own else self.spell_site(item.site)

    def find_deployment(self, item: Item) -> Deployment | None:
        """Find the deployment that the image's package or manifest names by id."""
        if medium := self.sources.find_medium(item):
            return self.deployments[medium["deploymentID"]]
        named = self.deployments.get(item.deployment)
        return named if named and self.spell_site(item.site) in ("", named.site) else None

    def list_candidates(self, item: Item) -> list[Deployment]:
        """List those of the image's site, whatever its time. There are none if the survey does not list its site."""
        own = self.find_deployment(item)
        return [own] if own else self.by_site.get(self.spell_site(item.site), [])

    def has_time_issues(self, deployment: Deployment) -> bool:
        return self.sources.deployments.get(deployment.id, {}).get("timestampIssues") == "true"

    def is_as_packaged(self, deployment: Deployment) -> bool:
        """Whether its dates are a package's, and not those that the user has chosen instead."""
        row = self.sources.deployments.get(deployment.id)
        packaged = row and _from_package(row, deployment.site)
        return bool(packaged and (packaged.start, packaged.end) == (deployment.start, deployment.end))

    def with_zone(self, time: datetime) -> datetime:
        return time if time.tzinfo else time.replace(tzinfo=self.zone)

    def time_outside(self, deployment: Deployment, time: datetime) -> timedelta:
        """Measure by how much the time is before the deployment's start or after its end."""
        early = -self._since(deployment.start, time) if deployment.start else _ZERO
        return max(_ZERO, early, self._since(deployment.end, time) if deployment.end else _ZERO)

    def active_at(self, deployments: Sequence[Deployment], time: datetime) -> list[Deployment]:
        return [one for one in deployments if not self.time_outside(one, time)]

    def _since(self, edge: datetime, time: datetime) -> timedelta:
        if edge.tzinfo:
            return elapsed(edge, self.with_zone(time))
        is_in_utc = self.zone and time.utcoffset() == _ZERO  # and so not what the clocks there showed
        return elapsed(edge, time.astimezone(self.zone) if is_in_utc else time)


def read_survey(file: StrPath | None, items: Sequence[Item]) -> Survey:
    """Read the packages' deployments, correct them from the ``file``, and add the file's others."""
    given = SurveyFile() if file is None else _read_file(Path(file))
    sources = SourcePackages.read(items)
    deployments = {key: _from_package(row, sources.sites[key]) for key, row in sources.deployments.items()}
    packaged = Survey(given, sources, dict(deployments))
    ids = Counter(one.id for one in given.deployments if one.id)
    if repeated := [key for key, number in ids.items() if number > 1]:
        raise FacError(f"two deployments of the survey have the same id, {repeated[0]!r}; change one")
    for number, one in enumerate(given.deployments, 1):
        one = msgspec.structs.replace(one, site=packaged.spell_site(one.site))
        key = one.id or _find_corrected(one, packaged) or make_unique_id(f"d{number}", deployments.keys() | ids)
        stated = {name: value for name, value in msgspec.structs.asdict(one).items() if value not in (None, "")}
        deployments[key] = msgspec.structs.replace(deployments.get(key, one), **stated | {"id": key})
    for one in deployments.values():
        if one.start and one.end and elapsed(one.start, one.end) < _ZERO:
            raise FacError(f"the deployment at {one.site} ends before it starts; correct its dates")
    _share_coordinates(list(deployments.values()))
    return Survey(given, sources, deployments)


def _read_file(path: Path) -> SurveyFile:
    try:
        given = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise FacError(f"{path} is not TOML ({error}); correct it") from error
    deployments = given.get("deployments")
    for deployment in deployments if isinstance(deployments, list) else []:
        for key, clock in [("start", time(0)), ("end", time(23, 59, 59))]:
            if isinstance(deployment, dict) and key in deployment:
                deployment[key] = _read_edge(deployment[key], clock, f"{path} has a deployment's {key}")
    try:
        return msgspec.convert(given, SurveyFile, strict=False)
    except msgspec.ValidationError as error:
        raise FacError(f"{path} does not describe a survey: {error}") from error


def _read_edge(value: object, clock: time, place: str) -> datetime:
    """A date without a time of day stands for that whole day."""
    text = value.isoformat() if isinstance(value, date) else str(value)
    try:
        moment = read_time(text)
    except NoTime as cause:
        raise FacError(f"{place} {text!r}, which {cause}; write it as in 2025-04-21 or 2025-04-21T18:40:00") from None
    return moment if ":" in text or moment.hour else datetime.combine(moment, clock)


def _from_package(row: Cells, site: str) -> Deployment:
    latitude, longitude = (float(row[name]) if name in row else None for name in ("latitude", "longitude"))
    start, end = (parse_time(row.get(name, "")) for name in ("deploymentStart", "deploymentEnd"))
    return Deployment(site, latitude, longitude, start, end, row["deploymentID"])


def _find_corrected(one: Deployment, packaged: Survey) -> str:
    """Find the id of the only deployment of a package that stood at the same site in the middle of these days."""
    if not (one.start and one.end):
        return ""
    middle = one.start + elapsed(one.start, one.end) / 2
    others = packaged.active_at(packaged.by_site.get(one.site, []), middle)
    if len(others) != 1:
        return ""
    packaged.by_site[one.site].remove(others[0])  # so that it is corrected only once
    return others[0].id


def _share_coordinates(deployments: Sequence[Deployment]) -> None:
    """A deployment without coordinates takes those of its site, if the others there agree on them."""
    known: dict[str, set[tuple[float, float]]] = defaultdict(set)
    for one in deployments:
        if one.latitude is not None and one.longitude is not None:
            known[one.site].add((one.latitude, one.longitude))
    for one in deployments:
        if one.latitude is one.longitude is None and len(known[one.site]) == 1:
            one.latitude, one.longitude = min(known[one.site])
