"""Labelled features to draw problems from.

A data set is an .npz of ``features`` (n, d) and ``classes`` (n,). It may have ``groups``, ``sites``, and ``times`` or
``deployment``; and ``train``, which is false for rows that are never used. A file whose name ends in ``_adapted`` is
from a backbone that was tuned on the first of ``sessions`` equal parts of its ``class_order``.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from fac.compute.partitions import renumber_groups
from fac.compute.vectors import l2_normalise


@dataclass(frozen=True)
class DataSet:
    name: str  # the same for all files of one set of images
    features: np.ndarray
    classes: np.ndarray
    groups: np.ndarray
    sites: np.ndarray
    times: np.ndarray
    is_tuned_on: np.ndarray

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            classes = file["classes"]
            times, tuned = np.full(len(classes), np.nan), []
            if "times" in file or "deployment" in file:
                times = renumber_groups(file["times" if "times" in file else "deployment"]).astype(float)
            if path.stem.endswith("_adapted"):
                tuned = np.array_split(file["class_order"], int(file["sessions"]))[0]
            whole = cls(
                path.stem.partition("_")[0],
                l2_normalise(file["features"].astype(np.float32)),
                renumber_groups(classes),
                renumber_groups(file.get("groups", np.arange(len(classes)))),
                renumber_groups(file.get("sites", np.zeros(len(classes)))),
                times,
                np.isin(classes, tuned),
            )
            return whole.take(file.get("train", np.ones(len(classes), bool)))

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def has_structure(self) -> bool:
        return bool(self.sites.any()) or not np.isnan(self.times).all() or len(np.unique(self.groups)) < len(self)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.name, *(column[rows] for column in list(vars(self).values())[1:]))

    def __add__(self, other: Self) -> Self:
        """With the other's classes and groups kept apart, and neither's sites or times."""
        count = len(self) + len(other)
        return type(self)(
            self.name,
            np.vstack([self.features, other.features]),
            np.r_[self.classes, other.classes + self.classes.max() + 1],
            np.r_[self.groups, other.groups + self.groups.max() + 1],
            np.zeros(count, int),
            np.full(count, np.nan),
            np.r_[self.is_tuned_on, np.zeros(len(other), bool)],
        )


@cache
def loaded(paths: tuple[Path, ...]) -> list[DataSet]:
    """Once in each worker."""
    return list(map(DataSet.load, paths))
