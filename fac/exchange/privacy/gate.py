"""The gate that every picture passes on its way into a report, a package or a folder of copies."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from fac.core.decisions import HASH_DIGITS
from fac.core.people import is_person_name
from fac.core.text import counted
from fac.core.types import Item
from fac.exchange.privacy.gps import Patch, find_gps_patches
from fac.exchange.privacy.people import find_files_with_people, find_person_categories, is_listed_as_person
from fac.exchange.table import Result
from fac.runs.concluded.assignments import Assignments
from fac.runs.finished_run import FinishedRun
from fac.runs.suggestions import suggested_names


@dataclass(frozen=True)
class Gate:
    """``with_people`` and ``with_gps`` are what the user has asked to publish."""

    with_people: bool = False
    with_gps: bool = False
    people: frozenset[str] = frozenset()  # the paths of the files that may show one
    unnamed_junk: frozenset[str] = frozenset()  # by hash, as decisions shorten it

    def for_run(self, finished: FinishedRun, new: Sequence[Item] = (), new_people: Sequence[Item] = ()) -> Self:
        """Take in all that the store knows now, even where an earlier session, run or space is being written out.

        ``new`` are images that are not in the store, and ``new_people`` those of them that were taken for people.
        """
        if self.with_people:
            return self
        items = [*(item for space in finished.store.spaces() for item in space.all_items()), *new]
        judged, junk = set[str](), set[str]()
        for assignments in _list_assignments(finished):
            suggested = suggested_names(finished.store, assignments)
            of_people = find_person_categories(assignments) | {
                each for each in suggested if is_person_name(suggested[each])
            }
            judged.update(assignments.hashes_of(np.isin(assignments.categories, list(of_people))))
            unnamed = [category for category in assignments.junk if not assignments.labels[category]]
            is_junk = assignments.is_discarded | np.isin(assignments.categories, unnamed)
            junk.update(assignments.hashes_of(is_junk & (assignments.given < 0)))
        people = [item for item in items if item.hash[:HASH_DIGITS] in judged]
        return replace(self._for_images(items, [*people, *new_people]), unnamed_junk=frozenset(junk))

    def for_prediction(
        self, results: Sequence[Result], categories: Collection[int], finished: FinishedRun | None
    ) -> Self:
        """Take in images that a model has sorted. ``categories`` are its categories of people."""
        if self.with_people:
            return self
        items = [result.item for result in results]
        people = [result.item for result in results if result.category in categories]
        gate = self.for_run(finished, items, people) if finished else self._for_images(items, people)
        junk = {each.item.hash[:HASH_DIGITS] for each in results if each.status == "junk" and not each.has_name}
        return replace(gate, unnamed_junk=gate.unnamed_junk | junk)

    def for_translations(self, results: Sequence[Result], translations: Mapping[str, str]) -> Self:
        """Take in the classes that a survey's ``translations`` show to be people."""
        if self.with_people:
            return self
        names = {name for name, translation in translations.items() if is_person_name(translation)}
        people = [result.item for result in results if result.name in names or result.item.label in names]
        return replace(self, people=self.people | find_files_with_people(people, [result.item for result in results]))

    def _for_images(self, items: Sequence[Item], people: Sequence[Item]) -> Self:
        return replace(self, people=find_files_with_people([*people, *filter(is_listed_as_person, items)], items))

    def may_publish(self, *parts: Item) -> bool:
        """Whether a picture that shows these boxes or frames of one file may go into a report, a package or a copy.

        People are often thrown out as junk without being named, so junk passes only if someone has said what it is.
        """
        is_junk = all(part.hash[:HASH_DIGITS] in self.unnamed_junk for part in parts)
        return not is_junk and not any(part.path in self.people for part in parts)

    def copy(self, photo: Path, destination: Path) -> None:
        """Copy the photo byte for byte, but for its GPS tags."""
        patches = self.find_patches(photo)
        shutil.copyfile(photo, destination)
        with destination.open("rb+") as file:
            for offset, content in patches:
                file.seek(offset)
                file.write(content)
        shutil.copystat(photo, destination)

    def find_patches(self, photo: Path) -> list[Patch]:
        """Find what a copy of the photo must have overwritten."""
        return [] if self.with_gps else find_gps_patches(photo)


def note_withheld(paths: Iterable[str]) -> list[str]:
    if not (count := len(set(paths))):
        return []
    return [f"left out the pictures of {counted(count, 'file')} that may show people; --with-people includes them"]


def _list_assignments(finished: FinishedRun) -> Iterator[Assignments]:
    """Yield the run's own and, since it may lack some review, those of the reviewed run that has come furthest."""
    yield finished.history().assignments
    store = finished.store
    runs = {name: run for name, run in store.runs().items() if run.reviewed and run.computed}
    name = max(runs, key=lambda name: (len(runs[name].steps), name == store.current_run), default=finished.name)
    if name != finished.name and (not finished.record.reviewed or len(runs[name].steps) > len(finished.steps)):
        yield FinishedRun(store.folder, name).history().assignments
