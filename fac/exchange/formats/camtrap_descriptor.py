"""A package's ``datapackage.json``: that of its source packages, with what the survey file and the tables say."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from fac.core.cells import as_cell
from fac.exchange.survey import Survey
from fac.sources.formats.camtrap_tables import Cells

Json = dict[str, Any]

_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_PROJECT = {  # by the survey file's names
    "title": "title",
    "sampling_design": "samplingDesign",
    "capture_method": "captureMethod",
    "individual_animals": "individualAnimals",
}
_DERIVED = ("resources", "profile", "created", "spatial", "temporal")
_NOTHING: tuple[object, ...] = (None, "", [])


def merge_descriptors(survey: Survey) -> tuple[Json, list[str]]:
    """Merge the source packages' descriptors and the survey file. Also list the properties on which packages differ."""
    descriptor: Json = {}
    differing: list[str] = []
    for package in survey.sources.packages:
        descriptor = _merge(descriptor, package.descriptor, differing)
    given = msgspec.to_builtins(survey.file)
    stated = {name: given[field] for field, name in _PROJECT.items() if given[field] not in _NOTHING}
    descriptor["project"] = descriptor.get("project", {}) | stated
    descriptor["contributors"] = given["contributors"] or descriptor.get("contributors", [])
    return descriptor, list(dict.fromkeys(differing))


def _merge(earlier: Json, later: Json, differing: list[str]) -> Json:
    joined = earlier | later
    for name in sorted((earlier.keys() & later.keys()).difference(_DERIVED)):
        old, new = earlier[name], later[name]
        if isinstance(old, list) and isinstance(new, list):
            joined[name] = old + [each for each in new if each not in old]
        elif isinstance(old, dict) and isinstance(new, dict):
            joined[name] = _merge(old, new, differing)
        elif old != new:
            differing.append(name)
    return joined


def list_missing_fields(descriptor: Json) -> list[str]:
    """List the required fields that it lacks, by their names in the survey file."""
    lacking = [field for field, name in _PROJECT.items() if descriptor["project"].get(name) in _NOTHING]
    return lacking + ["contributors"] * (not descriptor["contributors"])


def list_translations(descriptor: Json, used: Iterable[str]) -> dict[str, str]:
    """Map common names to scientific ones, unless a name fits several taxa or an observation has ``used`` it."""
    taxa: dict[str, set[str]] = {}
    for taxon in descriptor.get("taxonomic", []):
        common = taxon.get("vernacularNames")
        for name in common.values() if isinstance(common, dict) and "scientificName" in taxon else ():
            taxa.setdefault(str(name), set()).add(taxon["scientificName"])
    return {name: min(taxa[name]) for name in taxa.keys() - set(used) if len(taxa[name]) == 1}


def complete_descriptor(
    descriptor: Json, tables: Mapping[str, Sequence[Cells]], others: Sequence[Json], survey: Survey
) -> Json:
    """Add what follows from the tables. ``others`` are the resources beside the standard's ``tables``."""
    deployments, observations = tables["deployments"], tables["observations"]
    coverage = {
        "spatial": {
            "type": "MultiPoint",
            "coordinates": [[float(row["longitude"]), float(row["latitude"])] for row in deployments],
        },
        "temporal": {
            "start": min(row["deploymentStart"][:10] for row in deployments),
            "end": max(row["deploymentEnd"][:10] for row in deployments),
        },
    }
    is_as_it_was = [list(deployments)] == [package.deployments for package in survey.sources.packages]
    taxa = {taxon.get("scientificName"): taxon for taxon in descriptor.get("taxonomic", [])}
    for name in sorted({as_cell(row["scientificName"]) for row in observations if "scientificName" in row}):
        taxa.setdefault(name, {"scientificName": name})
    project, sources = descriptor["project"], descriptor.get("sources") or []
    levels = [*(project.get("observationLevel") or []), *(row["observationLevel"] for row in observations)]
    resources = [describe_table(name) | {"schema": f"{_STANDARD}/{name}-table-schema.json"} for name in tables]
    return (coverage | descriptor if is_as_it_was else descriptor | coverage) | {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "sources": sources + [{"title": "fac"}] * ({"title": "fac"} not in sources),
        "project": project
        | {"captureMethod": _distinct(project["captureMethod"]), "observationLevel": _distinct(levels)},
        "taxonomic": list(taxa.values()),
        "resources": [*(_keep_description(survey, each["name"]) | each for each in resources), *others],
    }


def describe_table(name: str) -> Json:
    form = {"profile": "tabular-data-resource", "format": "csv", "mediatype": "text/csv", "encoding": "utf-8"}
    return {"name": name, "path": f"{name}.csv", **form}


def _keep_description(survey: Survey, table: str) -> Json:
    """Keep a source table's title and the like, but nothing about the file that it was in."""
    resources = (each for package in survey.sources.packages for each in package.descriptor["resources"])
    of_the_file = ("bytes", "hash", "stats", "dialect", "data", "compression", "scheme")
    return {
        name: value
        for resource in resources
        for name, value in resource.items()
        if resource["name"] == table and name not in of_the_file
    }


def _distinct(values: str | list[str]) -> list[str]:
    return [values] if isinstance(values, str) else list(dict.fromkeys(values))
