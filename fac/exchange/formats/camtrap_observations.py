"""A package's observations: those that it had, as review has corrected them, and `fac`'s for the other images."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from fac.core.people import is_person_name
from fac.core.types import VEHICLE, Item, is_empty_name
from fac.exchange.source_packages import free_id
from fac.exchange.table import APART, BY_A_PERSON, Row, has_name
from fac.sources.formats.camtrap_dp import IDENTIFIED
from fac.sources.formats.camtrap_observations import (
    box_of,
    by_medium,
    is_by_a_person,
    kind_apart,
    name_of,
    peoples_names,
)
from fac.sources.formats.camtrap_tables import BOX, Cells

Part = tuple[Item, Row]  # a box or frame of a medium

_JUNK = {"observationType": "unknown", "observationTags": "junk"}
_BY_A_PERSON = {"classificationMethod": "human"}
_CLASSIFICATION = ("classificationMethod", "classifiedBy", "classificationTimestamp", "classificationProbability")


class ObservationTable:
    """``translations`` give the scientific names. A corrected observation keeps its id and all its other cells."""

    def __init__(self, media: Sequence[Cells], earlier: Sequence[Cells], translations: Mapping[str, str]) -> None:
        self._rows = {row["observationID"]: dict(row) for row in earlier}
        self._translations = translations
        self._media = media
        self._of_medium = by_medium(media, list(self._rows.values()))
        self._names = {medium: peoples_names(rows) for medium, rows in self._of_medium.items()}  # before review
        self._corrections: dict[tuple[str, str], Cells] = {}  # by medium and earlier name
        self._exceptions: list[tuple[Cells, Cells, Cells]] = []  # an event, one of its media, and what that shows

    def take(self, medium: Cells, parts: Sequence[Part]) -> None:
        by_box: dict[str, list[Part]] = defaultdict(list)
        for item, row in parts:
            if row.status != APART:
                by_box[item.box if "mediaID" in item.columns or not item.frame else ""].append((item, row))
            elif not self._of_medium[medium["mediaID"]]:  # a detector's word
                self._add(medium, "", self._subject(row) | {"classificationMethod": "machine"})
        for box, of_box in by_box.items():
            rows = self._of_medium[medium["mediaID"]]
            about = [row for row in rows if box_of(row) == box and not kind_apart(row)]
            said = peoples_names(about)
            is_identified = said or any(item.columns.get(IDENTIFIED) for item, _ in of_box)
            verdicts = [self._subject(row, said) for item, row in of_box if _is_verdict(item, row, said)]
            subjects = list({tuple(subject.items()): subject for subject in verdicts}.values())
            self._take_verdicts(medium, box, about, subjects)
            if not is_identified:
                self._take_guesses(medium, box, about, [row for _, row in of_box if self._subject(row) not in subjects])

    def finished(self) -> list[Cells]:
        """An event is corrected if all of its media were in one way. Otherwise each gets an observation of its own."""
        events = [row for row in self._rows.values() if "mediaID" not in row and is_by_a_person(row)]
        outcomes: dict[str, list[Cells | None]] = defaultdict(list)
        for key, during in by_medium(self._media, events).items():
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

    def _take_verdicts(self, medium: Cells, box: str, about: list[Cells], subjects: list[Cells]) -> None:
        peoples = [row for row in about if is_by_a_person(row)]
        if _JUNK in subjects and peoples:  # which says that the picture is of no use, not that they were wrong
            subjects = [subject for subject in subjects if subject != _JUNK]
            for row in (row for row in peoples if "mediaID" in row):
                row["observationTags"] = _tags(row, "junk")
            if all("mediaID" not in row for row in peoples):
                self._add(medium, box, _JUNK | _BY_A_PERSON)
        new = [subject for subject in subjects if not any(_says(row, subject) for row in peoples)]
        if new and len(new) == len(subjects) and len(set(map(name_of, peoples))) == 1:
            subject = self._corrections[medium["mediaID"], name_of(peoples[0])] = new.pop(0)
            for row in (row for row in peoples if "mediaID" in row):
                _replace(row, subject | _BY_A_PERSON)
            self._exceptions += [(row, medium, subject) for row in peoples[:1] if "mediaID" not in row]
        machines = [row for row in about if "mediaID" in row and not is_by_a_person(row)]
        for subject in new:
            self._put(medium, box, machines, subject | _BY_A_PERSON)

    def _take_guesses(self, medium: Cells, box: str, about: list[Cells], rows: list[Row]) -> None:
        """A clip has one for each name among its frames, from the frame that is surest of it."""
        vacant = [row for row in about if "mediaID" in row and _is_vacant(row)]
        others = [row for row in about if row not in vacant]
        for row in {row.name: row for row in sorted(rows, key=lambda row: row.confidence)}.values():
            subject = self._subject(row)
            if row.status not in BY_A_PERSON and not any(_says(other, subject) for other in others):
                by = {"classificationMethod": "machine", "classifiedBy": "fac"}
                self._put(
                    medium, box, vacant, subject | by | {"classificationProbability": str(round(row.confidence, 4))}
                )

    def _put(self, medium: Cells, box: str, replaceable: list[Cells], cells: Cells) -> None:
        if replaceable:
            _replace(replaceable.pop(0), cells)
        else:
            self._add(medium, box, cells)

    def _add(self, medium: Cells, box: str, cells: Cells) -> None:
        key = free_id(f"{medium['mediaID']}-1", self._rows)
        self._rows[key] = cells | {"observationID": key} | {name: medium[name] for name in ("deploymentID", "mediaID")}
        if box and all(0 <= float(side) <= 1 for side in box.split(",")):
            self._rows[key] |= dict(zip(BOX, box.split(","), strict=True))

    def _subject(self, row: Row, said: Collection[str] = ()) -> Cells:
        """A name that the package has ``said`` itself is not interpreted."""
        if row.status == "junk":
            return _JUNK
        if row.name in said and row.name not in self._translations:
            return {"observationType": "animal", "scientificName": row.name}
        if not has_name(row):
            return {"observationType": "unknown", "observationTags": f"category:{row.name}"}
        name = self._translations.get(row.name, row.name)
        if is_person_name(row.name) or is_person_name(name):
            return {"observationType": "human"}
        if is_empty_name(row.name) or row.name.lower() == VEHICLE:
            return {"observationType": "blank" if is_empty_name(row.name) else "vehicle"}
        return {"observationType": "animal", "scientificName": name}


def _is_verdict(item: Item, row: Row, said: Collection[str]) -> bool:
    """A label that came from a package is none if someone has changed it there since."""
    is_from_package = row.status == "labelled" and row.name == item.label and "mediaID" in item.columns
    return row.status in BY_A_PERSON and not (is_from_package and said and row.name not in said)


def _says(observation: Cells, subject: Cells) -> bool:
    if name := subject.get("scientificName"):
        return name_of(observation) == name
    is_alike = observation["observationType"] == subject["observationType"]
    return is_alike and subject.get("observationTags", "") in observation.get("observationTags", "")


def _is_vacant(observation: Cells) -> bool:
    """Whether `fac`'s guess may take its place. Another model's name stays, with `fac`'s beside it."""
    return not is_by_a_person(observation) and (observation.get("classifiedBy") == "fac" or not name_of(observation))


def _replace(observation: Cells, cells: Cells) -> None:
    """What it said, and who said so, is kept in its comments."""
    name = observation.pop("scientificName", observation["observationType"])
    method, author, time, probability = (observation.pop(column, "") for column in _CLASSIFICATION)
    if name != "unclassified" and author != "fac":
        details = [("by", author or (method and f"a {method}")), ("on", time), ("with the probability", probability)]
        earlier = " ".join([f"Earlier classified as {name}", *(" ".join(pair) for pair in details if pair[1])])
        observation["observationComments"] = " | ".join(filter(None, [observation.get("observationComments"), earlier]))
    if author == "fac":
        tags = observation.get("observationTags", "").split("|")
        observation["observationTags"] = "|".join(tag for tag in tags if not tag.strip().startswith("category:new-"))
    observation |= cells | {"observationTags": _tags(observation, cells.get("observationTags", ""))}


def _tags(observation: Cells, tag: str) -> str:
    tags = observation.get("observationTags", "")
    return tags if tag in map(str.strip, tags.split("|")) else " | ".join(filter(None, [tags, tag]))
