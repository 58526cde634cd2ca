"""Drawing collections of many shapes from labelled features, each with the truth that the model is not told."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from fac.compute.engines import CpuEngine
from fac.compute.partitions import renumber_groups
from fac.methods.grouping.bursts import Bursts
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.mixture.bursts import ImageTable, observe
from fac.methods.mixture.observations import Observations
from fitting import distortions
from fitting.data_sets import DataSet
from fitting.distortions import Random

_MOST_ROWS = 6500
_SHARE_TOLD = 0.4  # of the problems, that no class returns
# What is done to a data set, and how often. One with bursts, sites or times is most often left as it came.
_CHANGES = {"none": 0.4, "clutter": 0.07, "light": 0.17, "foreign": 0.12, "family": 0.08, "drift": 0.07, "camera": 0.09}
_SHARE_OF_BLOBS = 0.17


@dataclass(frozen=True)
class Problem:
    sources: tuple[str, ...]  # the data sets that it has rows of
    observed: Observations
    truth: np.ndarray  # (m,) the labelled classes keep their numbers
    later: np.ndarray  # (t, d) rows that are left out, for the head; some are strays
    later_truth: np.ndarray  # (t,) or -1


def draw(data: DataSet, others: Sequence[DataSet], random: Random) -> Problem:
    chances = np.sqrt([len(np.unique(each.classes)) for each in others])
    other = others[random.choice(len(others), p=chances / chances.sum())]
    is_real, is_adapted = data.has_structure and random.random() < 0.6, bool(data.is_tuned_on.any())
    is_blobs = not is_real and not is_adapted and random.random() < _SHARE_OF_BLOBS
    if is_blobs:
        width, noise = distortions.log_uniform(random, 16, 200), random.uniform(0.1, 1)
        noise *= random.choice([0.5, 1, (width / 6) ** 0.35])
        data, other = (
            distortions.as_blobs(_some_classes(each, random, most=False), width, noise, random)
            for each in (data, other)
        )
    is_told = not is_real and random.random() < _SHARE_TOLD + 0.25 * is_adapted
    change = "none" if is_real or is_adapted else random.choice(list(_CHANGES), p=list(_CHANGES.values()))
    if is_blobs and random.random() < 0.2:
        change = "light"
    if is_told and change in ("camera", "drift", "light"):
        change = random.choice(["none", "foreign", "family"], p=[0.3, 0.5, 0.2])
    data = _some_classes(data, random, most=is_real or is_adapted or is_blobs)
    own_classes = np.unique(data.classes[data.is_tuned_on] if data.is_tuned_on.any() else data.classes)
    data, is_real = _changed(data, change, other, random), is_real or change == "camera"
    if not is_real and random.random() < 0.25:
        data = distortions.with_long_tail(data, random)
    data = _at_most(
        data, distortions.log_uniform(random, 600 if is_real or random.random() < 0.5 else 60, _MOST_ROWS), random
    )

    known = _known_classes(
        data, own_classes if is_adapted or change == "foreign" else data.classes, random, most=is_real or is_adapted
    )
    new = random.permutation(np.setdiff1d(data.classes, known if not is_adapted else own_classes))
    if is_told and change == "foreign" and random.random() < 0.7:  # a batch of another domain altogether
        new = new[~np.isin(new, own_classes)]
    if is_told:
        new = new[: distortions.log_uniform(random, random.choice([1, 8, 15, 30]), 60)]
    elif not is_real and len(known) and random.random() < 0.2:  # nothing new, or next to nothing
        new = new[: random.choice([0, 0, 1, 2, 4])]
        for label in new[random.random(len(new)) < 0.6]:
            data = data.take(
                np.setdiff1d(np.arange(len(data)), np.flatnonzero(data.classes == label)[random.integers(3, 10) :])
            )
    data = data.take(np.isin(data.classes, np.r_[known, new]))
    if not is_real and len(known) > 5 and random.random() < 0.06:  # a catch-all class
        data = replace(data, classes=np.where(np.isin(data.classes, known[: len(known) // 2]), known[0], data.classes))
    has_strays = random.random() < 0.35
    if has_strays:
        strays = other.take(random.choice(len(other), random.integers(1, 6)))
        sites, times = (np.r_[column, random.choice(column, len(strays))] for column in (data.sites, data.times))
        data = replace(data + strays, sites=sites, times=times)

    is_known = np.isin(data.classes, known)
    is_told = is_told and len(known) > 1 and (~is_known).sum() > 10
    batches = (~is_known).astype(int) if is_told else _batches(data, known, random, is_disjoint=is_adapted)
    if not is_adapted and random.random() < 0.15:
        data = distortions.as_if_tuned(data, batches == 0, random)
    # The head is tried on bursts that are left out, and on a few rows of the other data set.
    is_later = (random.random(data.groups.max() + 1) < min(0.12, 150 / len(np.unique(data.groups))))[data.groups]
    is_later &= (batches > 0) | (np.bincount(data.classes, batches == 0)[data.classes] > 10)
    observed, truth, numbers = _observed(
        data.take(~is_later), batches[~is_later], data.classes.max() + 1, random, is_told=is_told
    )
    has_other = has_strays or change not in ("none", "drift")
    strangers = random.choice(len(other), 6 * (has_other and change != "foreign"))
    later = np.vstack([data.features[is_later], other.features[strangers]])
    later_truth = np.r_[numbers[data.classes[is_later]], np.full(len(strangers), -1)]
    return Problem(() if is_blobs else (data.name, other.name)[: 1 + has_other], observed, truth, later, later_truth)


def draw_with_rare_classes(data: DataSet, others: Sequence[DataSet], random: Random) -> Problem:
    """A collection of 5 to 40 classes, in which some of the new ones have only 2 to 9 rows, and so are often missed."""
    classes = random.permutation(np.unique(data.classes))[: distortions.log_uniform(random, 5, 40)]
    problem = draw(data.take(np.isin(data.classes, classes)), others, random)
    observed, truth = problem.observed, problem.truth
    new = random.permutation(np.unique(truth[truth >= observed.classes]))
    is_kept = np.ones(len(observed), bool)
    for label in new[: ceil(random.uniform(0.1, 0.7) * len(new))]:
        is_kept[random.permutation(np.flatnonzero(truth == label))[random.integers(2, 10) :]] = False
    columns = {name: getattr(observed, name)[is_kept] for name in ("features", "labels", "frames", "previous")}
    return replace(
        problem, observed=replace(observed, contexts=observed.contexts[:, is_kept], **columns), truth=truth[is_kept]
    )


def _changed(data: DataSet, change: str, other: DataSet, random: Random) -> DataSet:
    match change:
        case "clutter":
            return distortions.with_clutter(data, other, random)
        case "light":
            return distortions.in_other_light(data, other, random)
        case "camera":
            return distortions.before_a_camera(data, other, random)
        case "foreign":
            return data + _some_classes(other.take(~other.is_tuned_on), random, most=False)
        case "family":
            return distortions.with_a_family(data, other, random)
        case "drift":
            return distortions.drifting(data, random)
    return data


def _known_classes(data: DataSet, eligible: np.ndarray, random: Random, *, most: bool) -> np.ndarray:
    present = np.intersect1d(data.classes, eligible)
    if random.random() < 0.05:
        return present[:0]
    commonest = present[np.argsort(-np.bincount(data.classes)[present], kind="stable")]
    ordered = commonest if random.random() < 0.35 else random.permutation(present)
    is_all = len(present) < len(np.unique(data.classes)) and random.random() < 0.7
    return ordered if is_all else ordered[: max(2, round(random.uniform(0.2, 1 if most else 0.8) * len(present)))]


def _observed(
    data: DataSet, batches: np.ndarray, classes: int, random: Random, *, is_told: bool
) -> tuple[Observations, np.ndarray, np.ndarray]:
    """And each row's truth, and the number that stands for each class in that."""
    absent = None
    if is_told and (batches == 0).any():
        earlier = data.take(batches == 0)
        absent = GaussianMemory(rank=1).update(None, earlier.features, renumber_groups(earlier.classes))
        data, batches = data.take(batches > 0), batches[batches > 0]

    labelled = np.unique(data.classes[batches == 0])
    numbers = np.argsort(np.r_[labelled, np.setdiff1d(np.arange(classes), labelled)])
    truth = numbers[data.classes]
    images = ImageTable(
        features=data.features,
        labels=np.where(batches == 0, truth, -1),
        groups=data.groups * (batches.max() + 1) + batches,
        batches=batches,
        sites=data.sites * (random.random() < 0.7),
        times=data.times if random.random() < 0.7 else np.full(len(truth), np.nan),
        previous=np.full(len(truth), -1),
    )
    observed, row_of_image = observe(images, Bursts(), CpuEngine(), absent and absent.variance)
    votes = np.zeros((len(observed), truth.max() + 1), np.int16)
    np.add.at(votes, (row_of_image, truth), 1)
    observed = replace(observed, absent=absent, absent_labelled=absent and np.arange(len(absent.counts)))
    return observed, np.where(observed.labels >= 0, observed.labels, votes.argmax(1)), numbers


def _some_classes(data: DataSet, random: Random, *, most: bool) -> DataSet:
    present = np.unique(data.classes)
    fewest = max(min(4, len(present)), (0.7 if most else random.choice([0.03, 0.25, 0.7])) * len(present))
    return data.take(
        np.isin(data.classes, random.permutation(present)[: distortions.log_uniform(random, fewest, len(present))])
    )


def _at_most(data: DataSet, count: int, random: Random) -> DataSet:
    """So many bursts, or as many as leave a class 12 to 60."""
    count = max(count, min(distortions.log_uniform(random, 12, 60) * len(np.unique(data.classes)), _MOST_ROWS))
    return data.take(np.isin(data.groups, random.permutation(np.unique(data.groups))[:count]))


def _batches(data: DataSet, known: np.ndarray, random: Random, *, is_disjoint: bool) -> np.ndarray:
    """(n,) where 0 is the labelled one."""
    count, is_known = random.choice([1, 1, 2, 3, 5, 5, 10]), np.isin(data.classes, known)
    draws = random.random((2, data.groups.max() + 1))[:, data.groups]
    if not np.isnan(data.times).any() and random.random() < 0.85:
        times = random.choice([1, -1]) * data.times
        is_first = is_known & (times <= np.quantile(times, random.uniform(0.15, 0.45)))
        later = np.searchsorted(np.quantile(times, np.arange(1, count) / count), times)
    elif data.sites.any() and random.random() < 0.85:
        is_first = is_known & (data.sites == random.choice(data.sites)) & (draws[0] < random.uniform(0.3, 1))
        later = data.sites if random.random() < 0.5 else (draws[1] * count).astype(int)
    else:
        shape = random.choice(["even", "recurring", "disjoint"], p=[0.57, 0.3, 0.13])
        is_first, later = _dealt(data, is_known, "disjoint" if is_disjoint else shape, count, draws, random)
    return np.where(is_first, 0, 1 + later)


def _dealt(
    data: DataSet, is_known: np.ndarray, shape: str, count: int, draws: np.ndarray, random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are labelled, and the later batch of the others: at random, or each class mostly in one."""
    arrival = random.integers(0, count, data.classes.max() + 1)[data.classes]
    later = (draws[1] * count).astype(int)
    if shape == "disjoint":
        return is_known, arrival
    if shape == "recurring":
        later = np.where(is_known | (draws[0] > 0.8), np.maximum(later, arrival * ~is_known), arrival)
    few, share = (random.integers(1, 8), 0) if random.random() < 0.25 else (2, random.uniform(0.15, 0.85))
    is_first = np.zeros(len(is_known), bool)
    for label in np.unique(data.classes[is_known]):
        groups = random.permutation(np.unique(data.groups[data.classes == label]))
        is_first |= (data.classes == label) & np.isin(data.groups, groups[: max(few, round(share * len(groups)))])
    return is_first, later
