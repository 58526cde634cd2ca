"""A survey's sites and deployments, from its file and from the packages that the images came from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from pathlib import Path

import msgspec

from fac.core.errors import FacError
from fac.core.text import as_name, site_key
from fac.core.times import elapsed, parse_time
from fac.core.types import Item, StrPath
from fac.exchange.source_packages import SourcePackages, free_id
from fac.exchange.survey_file import Deployment, SurveyFile, read_survey_file
from fac.sources.formats.camtrap_tables import Cells

_NO_TIME = timedelta(0)


@dataclass
class Survey:
    given: SurveyFile = field(default_factory=SurveyFile)
    sources: SourcePackages = field(default_factory=SourcePackages)
    deployments: dict[str, Deployment] = field(default_factory=dict)  # by id, which each has

    @cached_property
    def by_site(self) -> dict[str, list[Deployment]]:
        found: dict[str, list[Deployment]] = {}
        for deployment in self.deployments.values():
            found.setdefault(deployment.site, []).append(deployment)
        return found

    @cached_property
    def zone(self) -> tzinfo | None:
        """Of the clocks that record none."""
        return datetime.strptime(self.given.utc_offset, "%z").tzinfo if self.given.utc_offset else None

    @cached_property
    def _spellings(self) -> dict[str, str]:
        counts = Counter(map(site_key, self.by_site))
        return {site_key(site): site for site in self.by_site if counts[site_key(site)] == 1}

    def site_named(self, name: str) -> str:
        """As the survey spells it, if only one of its sites can be meant."""
        name = as_name(name)
        return name if name in self.by_site or not name else self._spellings.get(site_key(name), name)

    def site_of(self, item: Item) -> str:
        own = self.own_deployment(item)
        return own.site if own else self.site_named(item.site)

    def own_deployment(self, item: Item) -> Deployment | None:
        """The one that its package or manifest gives it by id."""
        if medium := self.sources.medium_of(item):
            return self.deployments[medium["deploymentID"]]
        named = self.deployments.get(item.deployment)
        return named if named and self.site_named(item.site) in ("", named.site) else None

    def possible_deployments(self, item: Item) -> list[Deployment]:
        """Whatever its time. There are none if the survey does not list its site."""
        own = self.own_deployment(item)
        return [own] if own else self.by_site.get(self.site_named(item.site), [])

    def has_time_issues(self, deployment: Deployment) -> bool:
        return self.sources.deployments.get(deployment.id, {}).get("timestampIssues") == "true"

    def is_as_packaged(self, deployment: Deployment) -> bool:
        """Whether its dates are a package's, and not those that the user has chosen instead."""
        row = self.sources.deployments.get(deployment.id)
        packaged = row and _of_package(row, deployment.site)
        return bool(packaged and (packaged.start, packaged.end) == (deployment.start, deployment.end))

    def zoned(self, time: datetime) -> datetime:
        return time if time.tzinfo else time.replace(tzinfo=self.zone)

    def outside(self, deployment: Deployment, time: datetime) -> timedelta:
        """By how much the time is before its start or after its end."""
        early = -self._since(deployment.start, time) if deployment.start else _NO_TIME
        return max(_NO_TIME, early, self._since(deployment.end, time) if deployment.end else _NO_TIME)

    def holding(self, deployments: Sequence[Deployment], time: datetime) -> list[Deployment]:
        return [one for one in deployments if not self.outside(one, time)]

    def _since(self, edge: datetime, time: datetime) -> timedelta:
        if edge.tzinfo:
            return elapsed(edge, self.zoned(time))
        is_in_utc = self.zone and time.utcoffset() == _NO_TIME  # and so not what the clocks there showed
        return elapsed(edge, time.astimezone(self.zone) if is_in_utc else time)


def read_survey(file: StrPath | None, items: Sequence[Item]) -> Survey:
    """The packages' deployments, as the ``file`` corrects them, and then the file's others."""
    given = SurveyFile() if file is None else read_survey_file(Path(file))
    sources = SourcePackages.of(items)
    deployments = {key: _of_package(row, sources.sites[key]) for key, row in sources.deployments.items()}
    packaged = Survey(given, sources, dict(deployments))
    ids = Counter(one.id for one in given.deployments if one.id)
    if repeated := [key for key, number in ids.items() if number > 1]:
        raise FacError(f"two deployments of the survey have the same id, {repeated[0]!r}; change one")
    for number, one in enumerate(given.deployments, 1):
        one = msgspec.structs.replace(one, site=packaged.site_named(one.site))
        key = one.id or _corrected(one, packaged) or free_id(f"d{number}", deployments.keys() | ids)
        stated = {name: value for name, value in msgspec.structs.asdict(one).items() if value not in (None, "")}
        deployments[key] = msgspec.structs.replace(deployments.get(key, one), **stated | {"id": key})
    for one in deployments.values():
        if one.start and one.end and elapsed(one.start, one.end) < _NO_TIME:
            raise FacError(f"the deployment at {one.site} ends before it starts; correct its dates")
    _share_coordinates(list(deployments.values()))
    return Survey(given, sources, deployments)


def _of_package(row: Cells, site: str) -> Deployment:
    latitude, longitude = (float(row[name]) if name in row else None for name in ("latitude", "longitude"))
    start, end = (parse_time(row.get(name, "")) for name in ("deploymentStart", "deploymentEnd"))
    return Deployment(site, latitude, longitude, start, end, row["deploymentID"])


def _corrected(one: Deployment, packaged: Survey) -> str:
    """The id of the only deployment of a package that stood at the same site in the middle of these days."""
    if not (one.start and one.end):
        return ""
    middle = one.start + elapsed(one.start, one.end) / 2
    others = packaged.holding(packaged.by_site.get(one.site, []), middle)
    if len(others) != 1:
        return ""
    packaged.by_site[one.site].remove(others[0])  # so that it is corrected only once
    return others[0].id


def _share_coordinates(deployments: Sequence[Deployment]) -> None:
    """One that has none takes those of its site, if the others there agree on them."""
    known: dict[str, set[tuple[float, float]]] = defaultdict(set)
    for one in deployments:
        if one.latitude is not None and one.longitude is not None:
            known[one.site].add((one.latitude, one.longitude))
    for one in deployments:
        if one.latitude is one.longitude is None and len(known[one.site]) == 1:
            one.latitude, one.longitude = min(known[one.site])
