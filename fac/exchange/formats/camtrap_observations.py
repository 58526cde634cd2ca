"""A package's observations: those that it had, as review has corrected them, and `fac`'s for the other images."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from fac.core.errors import FacError
from fac.core.people import is_person_name
from fac.core.types import VEHICLE, is_empty_name
from fac.exchange.formats.camtrap_media import Medium
from fac.exchange.source_packages import make_unique_id
from fac.exchange.survey import Survey
from fac.exchange.table import EXCLUDED, Result
from fac.sources.formats.camtrap_dp import IDENTIFIED
from fac.sources.formats.camtrap_observations import (
    box_of,
    excluded_kind,
    human_labels,
    is_by_a_person,
    name_of,
    observations_by_medium,
)
from fac.sources.formats.camtrap_tables import BOX, Cells
from fac.sources.formats.megadetector import DETECTOR_BOX

_JUNK = {"observationType": "unknown", "observationTags": "junk"}
_BY_A_PERSON = {"classificationMethod": "human"}
_BY_FAC = {"classificationMethod": "machine", "classifiedBy": "fac"}
_CLASSIFICATION = ("classificationMethod", "classifiedBy", "classificationTimestamp", "classificationProbability")


def list_observations(media: Sequence[Medium], survey: Survey, translations: Mapping[str, str]) -> list[Cells]:
    """``translations`` give the scientific names. A corrected observation keeps its id and all its other cells."""
    table = _ObservationTable([each.cells for each in media], [*survey.sources.observations.values()], translations)
    for medium in media:
        table.add_results(medium.cells, medium.results)
    rows, times = table.finish(), {each.cells["mediaID"]: each.cells["timestamp"] for each in media}
    for row in rows:
        place = f"the Camtrap DP's observation {row['observationID']!r}"
        for column, known in [("deploymentID", survey.deployments.keys()), ("mediaID", times.keys())]:
            if column in row and row[column] not in known:
                raise FacError(f"{place} has the {column} {row[column]!r}, which it does not list; add or correct it")
        row.setdefault("observationLevel", "media" if "mediaID" in row else "event")
        for column in ("eventStart", "eventEnd"):
            if not row.setdefault(column, times.get(row.get("mediaID", ""), "")):
                raise FacError(f"{place} has no {column}, which the standard requires; fill it in")
    return rows


class _ObservationTable:
    """An observation's *subject* is the cells that say what was seen: its type, scientific name and tags."""

    def __init__(self, media: Sequence[Cells], earlier: Sequence[Cells], translations: Mapping[str, str]) -> None:
        self._rows = {row["observationID"]: dict(row) for row in earlier}
        self._translations = translations
        self._media = media
        self._of_medium = observations_by_medium(media, list(self._rows.values()))
        self._names = {medium: human_labels(rows) for medium, rows in self._of_medium.items()}  # before review
        self._corrections: dict[tuple[str, str], Cells] = {}  # by medium and earlier name
        self._exceptions: list[tuple[Cells, Cells, Cells]] = []  # an event, one of its media, and what that shows

    def add_results(self, medium: Cells, results: Sequence[Result]) -> None:
        observed = self._of_medium[medium["mediaID"]]
        by_box: dict[str, list[Result]] = defaultdict(list)
        for result in results:
            item = result.item
            if result.status != EXCLUDED:
                if "mediaID" in item.columns:  # a later package may have drawn its box otherwise
                    by_box[item.columns.get(DETECTOR_BOX, item.box)].append(result)
                else:
                    by_box["" if item.frame else item.box].append(result)
            elif not observed:  # only a detector has classified it
                self._add(medium, "", self._subject(result) | {"classificationMethod": "machine"})
        for box, in_box in by_box.items():
            about = [row for row in observed if box_of(row) == box and not excluded_kind(row)]
            annotated = human_labels(about)
            decisions = [self._subject(result, annotated) for result in in_box if _is_decision(result, annotated)]
            subjects = list({tuple(subject.items()): subject for subject in decisions}.values())
            self._add_decisions(medium, box, about, subjects)
            if not annotated and not any(result.item.columns.get(IDENTIFIED) for result in in_box):
                self._add_guesses(medium, box, about, [each for each in in_box if self._subject(each) not in subjects])

    def finish(self) -> list[Cells]:
        """An event is corrected if all of its media were in one way. Otherwise each gets an observation of its own."""
        events = [row for row in self._rows.values() if "mediaID" not in row and is_by_a_person(row)]
        outcomes: dict[str, list[Cells | None]] = defaultdict(list)
        for key, during in observations_by_medium(self._media, events).items():
            for event in during:
                if (name := name_of(event)) in self._names[key] or (key, name) in self._corrections:
                    outcomes[event["observationID"]].append(self._corrections.get((key, name)))
        corrected = set()
        for key, (first, *others) in outcomes.items():
            if first and all(other == first for other in others):
                _replace(self._rows[key], first | _BY_A_PERSON)
                corrected.add(key)
        for event, medium, subject in self._exceptions:
            if event["observationID"] not in corrected:
                self._add(medium, "", subject | _BY_A_PERSON | {"eventID": event.get("eventID", "")})
        return list(self._rows.values())

    def _add_decisions(self, medium: Cells, box: str, about: list[Cells], subjects: list[Cells]) -> None:
        annotations = [row for row in about if is_by_a_person(row)]
        if _JUNK in subjects and annotations:  # which says that the picture is of no use, not that they were wrong
            subjects = [subject for subject in subjects if subject != _JUNK]
            for row in (row for row in annotations if "mediaID" in row):
                row["observationTags"] = _add_tag(row, "junk")
            if all("mediaID" not in row for row in annotations):
                self._add(medium, box, _JUNK | _BY_A_PERSON)
        new = [subject for subject in subjects if not any(_has_subject(row, subject) for row in annotations)]
        if new and len(new) == len(subjects) and len(set(map(name_of, annotations))) == 1:
            subject = self._corrections[medium["mediaID"], name_of(annotations[0])] = new.pop(0)
            for row in (row for row in annotations if "mediaID" in row):
                _replace(row, subject | _BY_A_PERSON)
            self._exceptions += [(row, medium, subject) for row in annotations[:1] if "mediaID" not in row]
        machines = [row for row in about if "mediaID" in row and not is_by_a_person(row)]
        for subject in new:
            self._put(medium, box, machines, subject | _BY_A_PERSON)

    def _add_guesses(self, medium: Cells, box: str, about: list[Cells], results: list[Result]) -> None:
        """A clip has one for each name among its frames, from the frame that is surest of it."""
        vacant = [row for row in about if "mediaID" in row and _is_vacant(row)]
        others = [row for row in about if row not in vacant]
        for result in {each.name: each for each in sorted(results, key=lambda each: each.confidence)}.values():
            subject, probability = self._subject(result), str(round(result.confidence, 4))
            if not result.is_checked and not any(_has_subject(other, subject) for other in others):
                self._put(medium, box, vacant, subject | _BY_FAC | {"classificationProbability": probability})

    def _put(self, medium: Cells, box: str, replaceable: list[Cells], cells: Cells) -> None:
        if replaceable:
            _replace(replaceable.pop(0), cells)
        else:
            self._add(medium, box, cells)

    def _add(self, medium: Cells, box: str, cells: Cells) -> None:
        key = make_unique_id(f"{medium['mediaID']}-1", self._rows)
        self._rows[key] = cells | {"observationID": key} | {name: medium[name] for name in ("deploymentID", "mediaID")}
        if box and all(0 <= float(side) <= 1 for side in box.split(",")):
            self._rows[key] |= dict(zip(BOX, box.split(","), strict=True))

    def _subject(self, result: Result, annotated: Collection[str] = ()) -> Cells:
        """A name that is ``annotated`` in the package itself is not interpreted."""
        name, translation = result.name, self._translations.get(result.name, result.name)
        if result.status == "junk":
            return _JUNK
        if name in annotated and name not in self._translations:
            return {"observationType": "animal", "scientificName": name}
        if not result.has_name:
            return {"observationType": "unknown", "observationTags": f"category:{name}"}
        if is_person_name(name) or is_person_name(translation):
            return {"observationType": "human"}
        if is_empty_name(name) or name.lower() == VEHICLE:
            return {"observationType": "blank" if is_empty_name(name) else "vehicle"}
        return {"observationType": "animal", "scientificName": translation}


def _is_decision(result: Result, annotated: Collection[str]) -> bool:
    """A label that came from a package no longer counts if someone has changed it there since."""
    item = result.item
    is_from_package = result.status == "labelled" and result.name == item.label and "mediaID" in item.columns
    return result.is_checked and not (is_from_package and annotated and result.name not in annotated)


def _has_subject(observation: Cells, subject: Cells) -> bool:
    if name := subject.get("scientificName"):
        return name_of(observation) == name
    is_alike = observation["observationType"] == subject["observationType"]
    return is_alike and subject.get("observationTags", "") in observation.get("observationTags", "")


def _is_vacant(observation: Cells) -> bool:
    """Whether `fac`'s guess may take its place. Another model's name stays, with `fac`'s beside it."""
    return not is_by_a_person(observation) and (observation.get("classifiedBy") == "fac" or not name_of(observation))


def _replace(observation: Cells, cells: Cells) -> None:
    """The earlier classification and its author are kept in the comments."""
    name = observation.pop("scientificName", observation["observationType"])
    method, author, time, probability = (observation.pop(column, "") for column in _CLASSIFICATION)
    if name != "unclassified" and author != "fac":
        details = [("by", author or (method and f"a {method}")), ("on", time), ("with the probability", probability)]
        earlier = " ".join([f"Earlier classified as {name}", *(" ".join(pair) for pair in details if pair[1])])
        observation["observationComments"] = " | ".join(filter(None, [observation.get("observationComments"), earlier]))
    if author == "fac":
        tags = observation.get("observationTags", "").split("|")
        observation["observationTags"] = "|".join(tag for tag in tags if not tag.strip().startswith("category:new-"))
    observation |= cells | {"observationTags": _add_tag(observation, cells.get("observationTags", ""))}


def _add_tag(observation: Cells, tag: str) -> str:
    tags = observation.get("observationTags", "")
    return tags if tag in map(str.strip, tags.split("|")) else " | ".join(filter(None, [tags, tag]))
