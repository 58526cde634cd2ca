"""The part that concludes from the whole collection, and the one that stands for not doing so."""

from dataclasses import dataclass

import numpy as np

from fac.compute.blocks import blocks, masked
from fac.compute.engines import Engine
from fac.compute.partitions import group_means
from fac.core.settings import NonNegative, Positive
from fac.methods.mixture import confidence
from fac.methods.mixture.bursts import Sightings
from fac.methods.mixture.emptiness import EMPTY_FROM, chance_of_empty
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.looks import Looks
from fac.methods.mixture.network import Perceptron, fitted, sigmoid
from fac.methods.mixture.partition import Partition
from fac.methods.mixture.search import Search
from fac.methods.protocols import Metric, Splitter

_DISSENT = 2.5  # the lead, in logits, at which a frame leaves the category of its burst
_RIGHT_IF_COPY = 0.97  # of the images that are in one burst with a labelled one, or a near copy of it
_USUAL_CAUTION = -1  # the splitter's default, at which the networks' own bars hold


@dataclass(frozen=True)
class Conclusion:
    """Of n images. The L given classes are the first categories."""

    categories: np.ndarray  # (n,)
    confidence: np.ndarray  # (n,)
    is_unfamiliar: np.ndarray  # (n,)
    looks: Looks
    soundness: np.ndarray  # a row for each category


@dataclass(frozen=True, kw_only=True)
class NoRevision:
    """No earlier row is looked at again."""


@dataclass(frozen=True, kw_only=True)
class SplitMerge:
    """Finds the categories anew after each batch, from all images so far and what people have said of them.

    It takes the place of the splitter, the counter and the clusterer. Of their settings it heeds `splitter.caution`
    and `splitter.min_size`. If any other is changed, those three parts run instead of it.
    """

    steadiness: NonNegative = 3.0  # the most log-odds by which the previous categories may tip a close call
    sharpness: Positive = 25.0  # the inverse temperature of the cosines

    def search(self, metric: Metric, splitter: Splitter, engine: Engine) -> Search:
        return Search(
            networks=fitted(),
            engine=engine,
            shrinkage=getattr(metric, "shrinkage", 1),
            power=getattr(metric, "power", 0),
            sharpness=self.sharpness,
            steadiness=self.steadiness,
            min_size=getattr(splitter, "min_size", Search.min_size),
            caution=getattr(splitter, "caution", _USUAL_CAUTION) - _USUAL_CAUTION,
        )


def conclude(evidence: Evidence, network: Perceptron, images: Sightings, row_of_image: np.ndarray) -> Conclusion:
    """From the search's result, for the images that its rows were made of."""
    seen, of_bursts = evidence.seen, evidence.partition.categories[row_of_image]
    right, of_none = np.full(len(seen), _RIGHT_IF_COPY, np.float32), np.zeros(len(seen), np.float32)
    right[seen.free], of_none[seen.free] = confidence.chances(network.arrays, confidence.own_predictors(evidence))
    is_unfamiliar = of_none > confidence.UNFAMILIAR_FROM

    categories, chances = of_bursts.copy(), right[row_of_image]
    (frames,) = np.nonzero((seen.frames[row_of_image] > 1) & (images.labels < 0))
    for block in blocks(len(frames), 512):
        chosen = frames[block]
        categories[chosen], agreement = _frame_by_frame(evidence, images.features[chosen], row_of_image[chosen])
        chances[chosen] *= agreement
    is_unfamiliar_image = is_unfamiliar[row_of_image]
    if images.presence is not None:
        (frames,) = np.nonzero(~np.isnan(images.presence) & (images.labels < 0))
        for chosen in (frames[block] for block in blocks(len(frames), 512)):
            categories[chosen], chances[chosen] = _empty_or_not(
                evidence,
                images,
                chosen,
                of_bursts[chosen],
                categories[chosen],
                right[row_of_image[chosen]],
                chances[chosen],
            )
        is_unfamiliar_image[frames] &= categories[frames] != images.empty
    while len(emptied := np.setdiff1d(of_bursts, categories)):  # every frame has left it
        categories = np.where(np.isin(of_bursts, emptied), of_bursts, categories)

    looks, soundness = looks_of(evidence, is_unfamiliar), confidence.soundness(evidence)
    return Conclusion(categories, chances, is_unfamiliar_image, looks, soundness)


def looks_of(evidence: Evidence, is_unfamiliar: np.ndarray) -> Looks:
    """Without the rows that seem to be of no category, or their like would be taken for members."""
    partition, labels, features = evidence.partition, evidence.posterior.labels, evidence.posterior.around.seen.features
    is_kept = ~is_unfamiliar | is_unfamiliar.all()
    kept = Partition.of(partition.categories[is_kept], partition.looks[is_kept])
    looks = _looks(masked(features, is_kept), kept, np.unique(partition.categories[is_kept]), are_labelled=False)
    if not len(labels.classes):
        return looks
    return looks + _looks(features[labels.rows], labels.partition, labels.classes, are_labelled=True)


def _looks(features: np.ndarray, partition: Partition, categories: np.ndarray, *, are_labelled: bool) -> Looks:
    means, sizes = group_means(features, partition.looks), np.bincount(partition.looks)
    return Looks(means, sizes, categories[partition.category_of_look], np.full(len(sizes), are_labelled))


def _frame_by_frame(evidence: Evidence, features: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's category, since a burst may end in empty frames; and the chance of that, given the burst's.

    A label outweighs its burst's looks, so a frame of a labelled burst is judged by how it differs from the burst.
    """
    own, frames = evidence.partition.categories[rows], np.arange(len(rows))

    def leads(features: np.ndarray) -> np.ndarray:
        """(K, n) over the burst's category."""
        logits = _logits(evidence, features)
        return logits - logits[own, frames]

    of_frames = leads(features)
    if (is_labelled := evidence.seen.labels[rows] >= 0).any():
        of_frames -= leads(evidence.seen.features[rows]).clip(0) * is_labelled
    lead = of_frames.max(0) - _DISSENT
    return np.where(lead > 0, of_frames.argmax(0), own), np.where(
        lead > 0, 0.5, sigmoid(-lead) / sigmoid(np.float32(_DISSENT))
    )


def _empty_or_not(
    evidence: Evidence,
    images: Sightings,
    frames: np.ndarray,
    of_bursts: np.ndarray,
    by_looks: np.ndarray,
    right_of_bursts: np.ndarray,
    right_by_looks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The categories and chances of some ``frames`` of fixed cameras, once their pixels have been heard too."""
    assert images.presence is not None
    presence, empty = images.presence[frames], images.empty
    if empty is None or evidence.count == 1:
        return by_looks, right_by_looks * presence
    logits = _logits(evidence, images.features[frames])
    of_empty_class = logits[empty].copy()
    logits[empty] = -np.inf
    of_empty = chance_of_empty(presence, of_empty_class - logits.max(0))

    cases = [by_looks != empty, of_bursts != empty]
    animals = np.select(cases, [by_looks, of_bursts], logits.argmax(0))
    right = np.select(cases, [right_by_looks, right_of_bursts], 0.5)
    is_empty = of_empty > EMPTY_FROM
    return np.where(is_empty, empty, animals), np.where(is_empty, of_empty, right * (1 - of_empty))


def _logits(evidence: Evidence, features: np.ndarray) -> np.ndarray:
    """(K, n) of frames."""
    posterior = evidence.posterior
    logits = posterior.mixture.logits(posterior.mixture.cosines(posterior.around.space.projection(features)))
    posterior.labels.hear(logits, features)
    return logits
