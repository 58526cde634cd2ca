"""Making a data set harder, or more like a survey's, in the ways in which real collections are."""

from dataclasses import replace

import numpy as np

from fac.compute.partitions import group_means, renumber_groups
from fac.compute.vectors import l2_normalise
from fitting.data_sets import DataSet

Random = np.random.Generator


def log_uniform(random: Random, low: float, high: float) -> int:
    return round(np.exp(random.uniform(np.log(low), np.log(high))))


def with_clutter(data: DataSet, other: DataSet, random: Random) -> DataSet:
    """Each burst gets a part of some unrelated image, as from a background. That makes clusters which are no class."""
    scenes = np.flatnonzero(
        np.isin(other.classes, random.permutation(np.unique(other.classes))[: random.integers(2, 30)])
    )
    clutter = other.features[random.choice(scenes, data.groups.max() + 1)[data.groups]]
    clutter -= clutter.mean(0)
    strength = random.uniform(0.2, 0.9) * data.features.std(0).sum() / clutter.std(0).sum().clip(1e-6)
    return replace(data, features=l2_normalise(data.features + np.float32(strength) * clutter))


def in_other_light(data: DataSet, other: DataSet, random: Random) -> DataSet:
    """Made-up sites. Each shifts all of its rows, and each class there a little in its own way."""
    count = random.choice([2, 2, 2, 3, 4, 8])
    sites = random.integers(0, count, data.groups.max() + 1)[data.groups]
    directions = l2_normalise(other.features[random.integers(0, len(other.classes), 600)] - other.features.mean(0))
    shifts = (
        directions[sites]
        + np.float32(random.uniform(0, 0.7) ** 2) * directions[(count * (data.classes + 1) + sites) % 600]
    )
    strength = random.uniform(0.2, random.choice([1, 2])) * np.sqrt(data.features.var(0).sum())
    return replace(data, features=l2_normalise(data.features + np.float32(strength) * shifts), sites=sites)


def drifting(data: DataSet, random: Random) -> DataSet:
    """Made-up times. Each class has a season, through which it changes along a direction in which it varies."""
    times, steadiness = np.zeros(len(data.classes)), random.uniform(0.1, 0.8)
    for label in np.unique(data.classes):
        offsets = data.features[data.classes == label] - data.features[data.classes == label].mean(0)
        along = offsets @ (offsets.T @ (offsets @ random.normal(size=offsets.shape[1])))
        along = along / (along.std() + 1e-9) + steadiness * random.normal(size=len(along))
        times[data.classes == label] = along + random.normal(0, 0.7)
    return replace(
        data,
        times=times[np.unique(data.groups, return_index=True)[1]][renumber_groups(data.groups)],
        sites=0 * data.sites,
    )


def as_blobs(data: DataSet, width: int, noise: float, random: Random) -> DataSet:
    """Gaussian classes, which no backbone gives and any method should get right. Some vary in few directions."""
    centres = random.normal(size=(data.classes.max() + 1, width))
    features = centres[data.classes] + noise * random.normal(size=(len(data), width))
    if random.random() < 0.3:
        features = features[:, : max(width // 6, 12)] @ random.normal(size=(max(width // 6, 12), width))
        features += random.uniform(0.1, 1) * features.std() * random.normal(size=features.shape)
    features += random.choice([0, 0, 1.5]) * features.std() * random.normal(size=width)
    return replace(data, features=l2_normalise(features.astype(np.float32)))


def with_a_family(data: DataSet, other: DataSet, random: Random) -> DataSet:
    """Some classes become a family of their own, more like each other than the rest are, as cars are among birds."""
    is_kin = (random.random(data.classes.max() + 1) < random.uniform(0.2, 0.7))[data.classes]
    closeness = np.float32(random.uniform(0.3, 0.8))
    kin = closeness * data.features + np.sqrt(1 - closeness**2) * other.features[random.integers(len(other))]
    return replace(data, features=l2_normalise(np.where(is_kin[:, None], kin, data.features)))


def with_long_tail(data: DataSet, random: Random) -> DataSet:
    shares = (1.0 + random.permutation(data.classes.max() + 1) / (data.classes.max() / 8 + 1)) ** -random.uniform(
        0.5, 1.6
    )
    return data.take(
        random.random(data.groups.max() + 1)[data.groups] < shares[data.classes] / shares[data.classes].max()
    )


def before_a_camera(data: DataSet, other: DataSet, random: Random) -> DataSet:
    """Bursts of a fixed camera: mostly the scene, which changes with the season, and a part of the subject.

    The first class is that of the empty frames, in which many a burst ends.
    """
    data = data.take(np.isin(data.classes, random.permutation(np.unique(data.classes))[: random.integers(5, 15)]))
    classes, count, frames = renumber_groups(data.classes), log_uniform(random, 150, 700), random.integers(2, 7)
    seasons = np.sort(random.integers(0, 4, count))
    chances = random.gamma(0.7, size=(4, classes.max() + 1)) * random.gamma(1.5, size=classes.max() + 1) + 1e-3
    chances = chances[:, classes] / np.bincount(classes)[classes]
    subjects = np.array([random.choice(len(data), p=chances[season] / chances[season].sum()) for season in seasons])

    ways = l2_normalise(other.features[random.integers(0, len(other), 40)] - other.features.mean(0))
    nights = random.random(count) < random.choice([0.05, 0.5, 0.95], classes.max() + 1)[classes[subjects]]
    scenes = (
        ways[0]
        + random.uniform(0.3, 0.8) * ways[1 + nights]
        + random.uniform(0.1, 0.5) * ways[3 + 2 * seasons + nights]
    )
    scenes += random.uniform(0.015, 0.06) * random.normal(size=(count, 20)) @ ways[20:]
    sizes = np.exp(random.uniform(np.log(0.15), np.log(2), classes.max() + 1))[classes[subjects]]
    sizes = (sizes * (classes[subjects] > 0) * np.exp(random.normal(0, 0.4, count))).repeat(frames)
    sizes *= np.exp(random.normal(0, 0.2, len(sizes))) * (random.random(len(sizes)) > random.uniform(0, 0.25))
    features = scenes.repeat(frames, 0) + sizes[:, None] * data.features[subjects].repeat(frames, 0)
    features += random.normal(0, 0.003, features.shape)
    truth, groups = classes[subjects].repeat(frames) * (sizes > 0), np.arange(count).repeat(frames)
    features = l2_normalise(features.astype(np.float32))
    return DataSet(data.name, features, truth, groups, 0 * groups, seasons.repeat(frames).astype(float), groups < 0)


def as_if_tuned(data: DataSet, is_labelled: np.ndarray, random: Random) -> DataSet:
    """Tuning a backbone draws the labelled images together, and later ones of their classes less so."""
    classes, pull = renumber_groups(data.classes), random.uniform(0.1, 0.5)
    means = group_means(data.features, classes)[classes]
    is_known = np.isin(data.classes, data.classes[is_labelled])
    pulls = np.where(is_labelled, pull, pull * random.uniform(0.2, 0.8) * is_known).astype(np.float32)[:, None]
    features = data.features + pulls * (means - data.features + (means - data.features.mean(0)) / 2)
    return replace(data, features=l2_normalise(features))
