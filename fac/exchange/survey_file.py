"""The TOML file of what photos cannot tell of a survey: who made it and how, and where and when each camera stood."""

import tomllib
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from fac.core.errors import FacError
from fac.core.times import NoTime, read_time
from fac.sources.text_files import read_text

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
    title: str | None = None
    contributors: list[Contributor] = []
    sampling_design: Design | None = None
    capture_method: list[Literal["activityDetection", "timeLapse"]] = []
    individual_animals: bool | None = None
    utc_offset: Annotated[str, msgspec.Meta(pattern=r"^[+-](0[0-9]|1[0-4]):[0-5][0-9]$")] | None = None
    deployments: list[Deployment] = []
    scientific_names: dict[str, str] = {}


def read_survey_file(path: Path) -> SurveyFile:
    try:
        given = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise FacError(f"{path} is not TOML ({error}); correct it") from error
    deployments = given.get("deployments")
    for deployment in deployments if isinstance(deployments, list) else []:
        for key, clock in [("start", time(0)), ("end", time(23, 59, 59))]:
            if isinstance(deployment, dict) and key in deployment:
                deployment[key] = _moment(deployment[key], clock, f"{path} has a deployment's {key}")
    try:
        return msgspec.convert(given, SurveyFile, strict=False)
    except msgspec.ValidationError as error:
        raise FacError(f"{path} does not describe a survey: {error}") from error


def _moment(value: object, clock: time, place: str) -> datetime:
    """A date without a time of day stands for that whole day."""
    text = value.isoformat() if isinstance(value, date) else str(value)
    try:
        moment = read_time(text)
    except NoTime as cause:
        raise FacError(f"{place} {text!r}, which {cause}; write it as in 2025-04-21 or 2025-04-21T18:40:00") from None
    return moment if ":" in text or moment.hour else datetime.combine(moment, clock)
