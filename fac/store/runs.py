"""Runs, and the results that they point at. Runs that agree up to a session share its result."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self, TypeVar

import h5py
import numpy as np

from fac.core.types import Item, Reassignments, SessionAssignment, State, StoredCorrections
from fac.store.codecs import read_array, read_raw, read_texts, reading_hdf5, write_array, write_texts, writing_hdf5

Arrays = TypeVar("Arrays", SessionAssignment, Reassignments, StoredCorrections)

# A field's dataset has its name, except for these.
_ASSIGNMENT_DATASETS = {"pseudo_labels": "taught", "groups": "units"}
_CORRECTION_DATASETS = {"pseudo_labels": "taught", "class_categories": "homes", "merges": "joins"}
_REASSIGNMENT_DATASETS = {"merges": "joins"}


@dataclass(frozen=True)
class Step:
    """One session of a run: all that decides its result, and the key that names it."""

    method: str
    settings: Mapping[str, Any]
    seed: int
    novel_only: bool
    k: int | None  # None where it is estimated
    images: str  # the session's digest
    key: str
    truth: str = ""  # in a supervised run, a digest of the true classes that stood in for labels
    views: int = 0  # augmented ones, of each image
    reviews: tuple[int, ...] = ()  # the entries of the review log that were applied just before it
    sites: str = ""  # for a method that uses them, a digest of the session's sites, if it has any
    times: str = ""  # likewise
    weights: str = ""  # a digest of the fitted networks that the method used
    without: tuple[tuple[int, int], ...] = ()  # the entry and position of those decisions that were in dispute

    @property
    def is_gap(self) -> bool:
        """Whether its session was removed or has nothing to sort. It has the step before's key, and no result."""
        return not self.images


@dataclass(frozen=True)
class IdMap:
    """From the ids in a run's results to those that people see. They differ once the run has been computed again."""

    table: tuple[int, ...] = ()  # for the first ids
    first_free: int = 0  # the others count on from here

    def shown(self, issued: int) -> np.ndarray:
        """(issued,) the id that people see for each of the results' ids."""
        return np.r_[self.table, self.first_free : self.first_free + issued][:issued].astype(np.int64)

    def issued(self, issued: int) -> int:
        """Return the lowest id that people have never seen, where the results have used so many."""
        return self.first_free + max(issued - len(self.table), 0)


@dataclass(frozen=True)
class FormerCategory:
    id: int  # as people saw it
    size: int
    images: tuple[str, ...]  # a sample


@dataclass(frozen=True)
class Run:
    space: str
    steps: tuple[Step, ...]  # sessions 0, 1, ...
    reviewed: bool = True  # whether it takes the review log over
    numbers: IdMap = IdMap()
    # While it is being computed again: the steps that are still to be repeated, and the categories that it had.
    dropped: tuple[Step, ...] = ()
    former: tuple[FormerCategory, ...] = ()

    @property
    def computed(self) -> list[Step]:
        """The steps that have a result."""
        return [step for step in self.steps if not step.is_gap]

    @property
    def all_steps(self) -> tuple[Step, ...]:
        return self.steps + self.dropped

    def cut_at(self, session: int) -> Self:
        """Drop the results from that session on, but keep their options."""
        dropped = tuple(replace(step, key="") for step in self.steps[session:])
        return replace(self, steps=self.steps[:session], dropped=dropped + self.dropped)


@dataclass(frozen=True)
class SessionRecord:
    """What a session's result says of images and categories, without the model."""

    hashes: np.ndarray  # (n,) as bytes
    assignment: SessionAssignment
    reassignments: Reassignments
    labels: dict[int, str]  # of every category that there was after it, by id
    issued: int  # the lowest id that had never been used
    notes: list[str]
    given: np.ndarray | None  # (n,) each image's label or empty text, or (0,) where none has one; None before format 3
    corrections: StoredCorrections | None

    def given_labels(self) -> list[str]:
        """Return each image's label. Before format 3, it was kept only as that of the image's category."""
        if self.given is not None:
            return self.given.tolist() or [""] * len(self.hashes)
        rows = zip(self.assignment.categories.tolist(), self.assignment.status.tolist(), strict=True)
        return [self.labels[category] if status == "labelled" else "" for category, status in rows]


class ResultFiles:
    """Each file holds a session's assignments, and those rows of the state that the session changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, step: Step) -> bool:
        return self.path(step).exists()

    def write(
        self,
        step: Step,
        items: Sequence[Item],
        given: Sequence[str],
        corrections: StoredCorrections | None,
        assignment: SessionAssignment,
        reassignments: Reassignments,
        notes: Sequence[str],
        evidence: State,
        before: State,
        after: State,
    ) -> None:
        with writing_hdf5(self.path(step)) as file:
            write_texts(file, "notes", notes)
            write_texts(file, "id", [item.id for item in items])
            file["hash"] = np.array([item.hash for item in items], "S64")
            write_texts(file, "given", given if any(given) else [])
            _write_fields(file, assignment, _ASSIGNMENT_DATASETS)
            if corrections:
                _write_fields(file.create_group("corrections"), corrections, _CORRECTION_DATASETS)
            for name, array in vars(reassignments).items():
                if len(array):
                    write_array(file.require_group("amendment"), _REASSIGNMENT_DATASETS.get(name, name), array)
            file.create_group("evidence").update(evidence)
            for name, array in after.items():
                group = file.create_group(f"state/{name}")
                rows = _changed_rows(before.get(name), array)
                write_array(group, "values", array if rows is None else array[rows])
                if rows is not None:
                    group["rows"] = rows
                    group.attrs["length"] = len(array)

    def images(self, step: Step) -> list[tuple[str, str]]:
        """Read the id and hash of each of the session's images."""
        with self._reading(step) as file:
            return list(zip(read_texts(file, "id"), read_texts(file, "hash"), strict=True))

    def record(self, step: Step) -> SessionRecord:
        """Read the record in one opening of the file, since a long run reads every session's."""
        with self._reading(step) as file:
            ids, labels, issued = (read_array(file, f"state/{name}/values") for name in ("ids", "labels", "issued"))
            corrections = None
            if "corrections" in file:
                corrections = _read_fields(file["corrections"], StoredCorrections, _CORRECTION_DATASETS)
            return SessionRecord(
                hashes=read_raw(file, "hash"),
                assignment=_read_fields(file, SessionAssignment, _ASSIGNMENT_DATASETS),
                reassignments=_read_fields(file.get("amendment", {}), Reassignments, _REASSIGNMENT_DATASETS),
                labels=dict(zip(ids.tolist(), labels.tolist(), strict=True)),
                issued=int(issued),
                notes=read_texts(file, "notes"),
                given=read_array(file, "given") if "given" in file else None,
                corrections=corrections,
            )

    def hashes(self, step: Step) -> list[str]:
        with self._reading(step) as file:
            return read_texts(file, "hash")

    def issued(self, step: Step) -> int:
        with self._reading(step) as file:
            return int(read_raw(file, "state/issued/values"))

    def evidence(self, step: Step) -> State:
        with self._reading(step) as file:
            return {name: dataset[()] for name, dataset in file["evidence"].items()}

    def state(self, steps: Sequence[Step], prefix: str | tuple[str, ...] = "") -> State:
        """Read the arrays whose names start with ``prefix``, as they stood after the last of ``steps``."""
        steps = [step for step in steps if not step.is_gap]
        with self._reading(steps[-1]) as file:
            groups = {name: file["state"][name] for name in file["state"] if name.startswith(prefix)}
            return {
                name: self._assemble(steps, name) if "rows" in group else read_array(group, "values")
                for name, group in groups.items()
            }

    def _assemble(self, steps: Sequence[Step], name: str) -> np.ndarray:
        """Go back from the newest session, taking from each the rows that no later one has changed."""
        array = wanted = None
        for step in reversed(steps):
            with self._reading(step) as file:
                group = file["state"][name]
                values = read_array(group, "values")
                if array is None or wanted is None:
                    array = np.empty((group.attrs["length"], *values.shape[1:]), values.dtype)
                    wanted = np.ones(len(array), bool)
                rows = group["rows"][()] if "rows" in group else np.arange(len(values))
            is_newest = wanted[rows]
            array[rows[is_newest]] = values[is_newest]
            wanted[rows] = False
            if not wanted.any():
                break
        assert array is not None
        return array

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.h5"))

    def path(self, step: Step) -> Path:
        return self.folder / f"{step.key}.h5"

    def _reading(self, step: Step) -> AbstractContextManager[h5py.File]:
        return reading_hdf5(self.path(step), "delete it if it is there, then run fac discover again")


def _write_fields(group: h5py.Group, arrays: Arrays, datasets: Mapping[str, str]) -> None:
    for name, array in vars(arrays).items():
        write_array(group, datasets.get(name, name), array)


def _read_fields(group: h5py.Group, kind: type[Arrays], datasets: Mapping[str, str]) -> Arrays:
    """A field that the group lacks takes its default."""
    names = {field.name: datasets.get(field.name, field.name) for field in fields(kind)}
    present = set(group)
    return kind(**{field: read_array(group, name) for field, name in names.items() if name in present})


def _changed_rows(before: np.ndarray | None, after: np.ndarray) -> np.ndarray | None:
    """Return the rows that differ or were appended, or None where the array is to be stored whole."""
    if before is None or after.ndim < 2 or (before.shape[1:], before.dtype) != (after.shape[1:], after.dtype):
        return None
    if len(before) > len(after):
        return None
    changed = (before != after[: len(before)]).any(axis=tuple(range(1, after.ndim)))
    return None if changed.all() else np.r_[np.flatnonzero(changed), len(before) : len(after)]
