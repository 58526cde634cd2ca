"""What photos cannot tell of a survey: who made it and how, and where and when each camera stood."""

import tomllib
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from fac.core.errors import FacError
from fac.core.text import as_name
from fac.core.times import on_the_clock, parse_time
from fac.core.types import Item, StrPath
from fac.sources.formats.camtrap_dp import Package, site_of
from fac.sources.readers import json_format

Design = Literal["simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted", "opportunistic"]


class Contributor(msgspec.Struct, omit_defaults=True):
    title: str
    role: Literal["contact", "principalInvestigator", "rightsHolder", "publisher", "contributor"] | None = None
    email: str | None = None
    path: str | None = None
    organization: str | None = None


class Deployment(msgspec.Struct, forbid_unknown_fields=True):
    site: str
    latitude: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, msgspec.Meta(ge=-180, le=180)] | None = None
    start: datetime | None = None
    end: datetime | None = None
    id: str | None = None

    def holds(self, moment: datetime) -> bool:
        return on_the_clock(self.start or moment) <= on_the_clock(moment) <= on_the_clock(self.end or moment)


class Survey(msgspec.Struct, forbid_unknown_fields=True, dict=True):
    title: str | None = None
    contributors: list[Contributor] = []
    sampling_design: Design | None = None
    capture_method: list[Literal["activityDetection", "timeLapse"]] = []
    individual_animals: bool | None = None
    utc_offset: Annotated[str, msgspec.Meta(pattern=r"^[+-](0[0-9]|1[0-4]):[0-5][0-9]$")] | None = None
    deployments: list[Deployment] = []
    scientific_names: dict[str, str] = {}

    @cached_property
    def by_site(self) -> dict[str, list[Deployment]]:
        found: dict[str, list[Deployment]] = {}
        for deployment in self.deployments:
            found.setdefault(as_name(deployment.site), []).append(deployment)
        return found

    def deployment_of(self, site: str, moment: datetime) -> Deployment | None:
        return next((one for one in self.by_site.get(as_name(site), []) if one.holds(moment)), None)


def read_survey(file: StrPath | None, items: Sequence[Item]) -> Survey:
    """What the ``file`` says, and for the rest, what the packages that the images came from do."""
    given = {} if file is None else _from_file(Path(file))
    try:
        survey = msgspec.convert(_from_packages(items) | given, Survey, strict=False)
    except msgspec.ValidationError as error:
        raise FacError(f"{file or 'the Camtrap DP'} does not describe a survey: {error}") from error
    for deployment in survey.deployments:
        if deployment.start and not deployment.holds(deployment.start):
            raise FacError(f"the deployment at {deployment.site} ends before it starts; correct its dates")
    return survey


def _from_file(path: Path) -> dict[str, Any]:
    """A deployment's dates without a time of day stand for those whole days."""
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FacError(f"{path} is not TOML in UTF-8 ({error}); correct it") from error
    deployments = given.get("deployments")
    for deployment in deployments if isinstance(deployments, list) else []:
        for key, clock in [("start", time(0)), ("end", time(23, 59, 59))]:
            if isinstance(deployment, dict) and type(deployment.get(key)) is date:
                deployment[key] = datetime.combine(deployment[key], clock)
    return given


def _from_packages(items: Iterable[Item]) -> dict[str, Any]:
    sources = map(Path, dict.fromkeys(item.source for item in items if "mediaID" in item.columns))
    paths = [path for path in sources if path.suffix.lower() == ".json" and path.is_file()]
    packages = [Package(path) for path in paths if json_format(path) == "camtrap-dp"]
    if not packages:
        return {}
    deployments = {
        row["deploymentID"]: {
            "id": row["deploymentID"],
            "site": site_of(row),
            "latitude": row.get("latitude"),
            "longitude": row.get("longitude"),
            "start": parse_time(row.get("deploymentStart", "")),
            "end": parse_time(row.get("deploymentEnd", "")),
        }
        for package in packages
        for row in package.table("deployments")
    }
    descriptor = packages[-1].descriptor
    return {
        "title": descriptor.project.get("title"),
        "contributors": descriptor.contributors,
        "sampling_design": descriptor.project.get("samplingDesign"),
        "capture_method": descriptor.project.get("captureMethod", []),
        "individual_animals": descriptor.project.get("individualAnimals"),
        "deployments": list(deployments.values()),
    }
