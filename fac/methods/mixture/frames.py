"""From the categories of bursts to those of their frames, since a burst may end in empty frames or show two species."""

from typing import NamedTuple

import numpy as np

from fac.compute.blocks import blocks
from fac.methods.mixture.bursts import ImageTable
from fac.methods.mixture.emptiness import EMPTY_FROM, empty_probability
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.network import sigmoid

_DISSENT = 2.5  # the lead, in logits, at which a frame leaves the category of its burst


class Guesses(NamedTuple):
    categories: np.ndarray  # (n,)
    confidence: np.ndarray  # (n,) that each is right

    def take(self, rows: np.ndarray) -> "Guesses":
        return Guesses(self.categories[rows], self.confidence[rows])


def classify_frames_of_bursts(
    evidence: Evidence, images: ImageTable, row_of_image: np.ndarray, of_bursts: Guesses, is_decided: np.ndarray
) -> Guesses:
    """Of n images, from the prediction for each one's burst. ``is_decided`` marks those that bypassed the search."""
    categories, confidence = of_bursts.categories.copy(), of_bursts.confidence.copy()
    at_cameras = images.at_cameras
    (frames,) = np.nonzero(((evidence.observed.frames[row_of_image] > 1) | at_cameras) & (images.labels < 0))
    for block in blocks(len(frames), 512):
        chosen = frames[block]
        rows, logits = row_of_image[chosen], _logits(evidence, images.features[chosen])
        by_features = _by_features(evidence, logits, rows, of_bursts.take(chosen), is_decided[rows])
        categories[chosen], confidence[chosen] = by_features
        if images.p_animal is not None and len(at := np.flatnonzero(at_cameras[chosen])):
            chosen, by_features = chosen[at], by_features.take(at)
            categories[chosen], confidence[chosen] = _empty_or_not(
                logits[:, at], images.p_animal[chosen], images.empty, of_bursts.take(chosen), by_features
            )
    while len(emptied := np.setdiff1d(of_bursts.categories, categories)):  # every frame has left it
        categories = np.where(np.isin(of_bursts.categories, emptied), of_bursts.categories, categories)
    return Guesses(categories, confidence)


def _by_features(
    evidence: Evidence, logits: np.ndarray, rows: np.ndarray, of_bursts: Guesses, is_decided: np.ndarray
) -> Guesses:
    """A label outweighs its burst's features, so a frame of a decided burst is judged by how it differs from that."""
    own, frames = of_bursts.categories, np.arange(len(rows))
    leads = logits - logits[own, frames]
    if is_decided.any():
        of_rows = _logits(evidence, evidence.observed.features[rows])
        leads -= (of_rows - of_rows[own, frames]).clip(0) * is_decided
    lead = np.where(evidence.observed.frames[rows] > 1, leads.max(0), 0) - _DISSENT
    agreement = np.where(lead > 0, 0.5, sigmoid(-lead) / sigmoid(np.float32(_DISSENT)))
    return Guesses(np.where(lead > 0, leads.argmax(0), own), of_bursts.confidence * agreement)


def _empty_or_not(
    logits: np.ndarray, p_animal: np.ndarray, empty: int | None, of_bursts: Guesses, by_features: Guesses
) -> Guesses:
    """Of fixed cameras' frames, once their pixels count too."""
    if empty is None or len(logits) == 1:
        return Guesses(by_features.categories, by_features.confidence * p_animal)
    of_animals = np.where(np.arange(len(logits))[:, None] == empty, -np.inf, logits)
    of_empty = empty_probability(p_animal, logits[empty] - of_animals.max(0))

    cases = [by_features.categories != empty, of_bursts.categories != empty]
    animals = np.select(cases, [by_features.categories, of_bursts.categories], of_animals.argmax(0))
    right = np.select(cases, [by_features.confidence, of_bursts.confidence], 0.5)
    is_empty = of_empty > EMPTY_FROM
    return Guesses(np.where(is_empty, empty, animals), np.where(is_empty, of_empty, right * (1 - of_empty)))


def _logits(evidence: Evidence, features: np.ndarray) -> np.ndarray:
    """(K, n)"""
    posterior = evidence.posterior
    logits = posterior.mixture.logits(posterior.mixture.cosines(posterior.neighbourhood.space.projection(features)))
    posterior.labels.blend_features(logits, features)
    return logits
