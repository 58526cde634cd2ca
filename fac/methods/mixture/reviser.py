"""The parts for the role ``reviser``. `SplitMerge` sorts the whole collection again, and `NoRevision` does not."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fac.compute.blocks import select_rows
from fac.compute.engines import Engine
from fac.compute.partitions import group_means
from fac.compute.vectors import l2_normalise
from fac.core.settings import NonNegative, Positive
from fac.methods.inputs.components import Components
from fac.methods.mixture import confidence
from fac.methods.mixture.bursts import ImageTable
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.frames import Guesses, classify_frames_of_bursts
from fac.methods.mixture.network import Networks, fitted
from fac.methods.mixture.partition import Partition
from fac.methods.mixture.search import Search
from fac.methods.protocols import Metric, Splitter

_RIGHT_IF_COPY = 0.97  # of the images that are in one burst with a labelled one, or a near copy of it
_USUAL_CAUTION = -1  # the splitter's default, at which the networks' own thresholds hold


@dataclass(frozen=True)
class Conclusion:
    """Of n images. The L labelled classes are the first categories."""

    categories: np.ndarray  # (n,)
    confidence: np.ndarray  # (n,)
    is_unfamiliar: np.ndarray  # (n,)
    components: Components
    predictors: dict[int, np.ndarray]  # by category


class Recognised(NamedTuple):
    """What the classifier, which has learnt from all earlier images, says of u of the search's rows."""

    classes: int  # it knows so many of the labelled classes, from the first
    rows: np.ndarray  # (u,)
    categories: np.ndarray  # (u,) among those classes, or -1
    confidence: np.ndarray  # (u,)
    is_unfamiliar: np.ndarray  # (u,)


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
    growth: NonNegative = 0.25  # the share by which small batches may grow a large collection until all is sorted again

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


def conclude(
    evidence: Evidence,
    networks: Networks,
    images: ImageTable,
    row_of_image: np.ndarray,
    recognised: Recognised | None = None,
) -> Conclusion:
    """From the search's result, for the images that its rows were made of.

    A search that saw only a sample of the earlier images tells new from known. Which known class a row is of, and how
    surely, is then as it was ``recognised``.
    """
    observed = evidence.observed
    p_right, p_unfamiliar = np.full(len(observed), _RIGHT_IF_COPY, np.float32), np.zeros(len(observed), np.float32)
    own = confidence.own_confidence(evidence, networks.confidence, networks.discount)
    p_right[observed.unlabelled], p_unfamiliar[observed.unlabelled] = own
    is_unfamiliar = p_unfamiliar > confidence.UNFAMILIAR_FROM
    of_rows, is_decided = _assign_outliers(evidence, is_unfamiliar), observed.labels >= 0
    if recognised:
        is_known = (of_rows[recognised.rows] < recognised.classes) & (recognised.categories >= 0)
        rows, categories = recognised.rows[is_known], recognised.categories[is_known]
        of_rows[rows] = np.where(is_decided[rows], of_rows[rows], categories)  # a near copy stays with its original
        p_right[rows] = recognised.confidence[is_known] * np.where(of_rows[rows] == categories, 1, 0.5)
        is_unfamiliar[rows] = recognised.is_unfamiliar[is_known]
        is_decided[rows] = True

    of_bursts = Guesses(of_rows, p_right).take(row_of_image)
    frames = classify_frames_of_bursts(evidence, images, row_of_image, of_bursts, is_decided)
    is_unfamiliar_image = is_unfamiliar[row_of_image] & ~(images.at_cameras & (frames.categories == images.empty))

    components = components_of(evidence, is_unfamiliar)
    predictors = dict(enumerate(confidence.category_predictors(evidence)))
    return Conclusion(frames.categories, frames.confidence, is_unfamiliar_image, components, predictors)


def _assign_outliers(evidence: Evidence, is_unfamiliar: np.ndarray) -> np.ndarray:
    """(m,) the rows' categories. Whitening describes their members, so a row of none goes by its plain cosine."""
    categories = evidence.partition.categories.copy()
    has_members = np.bincount(categories[~is_unfamiliar], minlength=evidence.count) > 0
    (rows,) = np.nonzero(is_unfamiliar & has_members[categories])
    cosines = evidence.observed.features[rows] @ l2_normalise(evidence.raw.sums).T
    categories[rows] = np.where(has_members, cosines, -np.inf).argmax(1)
    return categories


def components_of(evidence: Evidence, is_unfamiliar: np.ndarray) -> Components:
    """Without the rows that seem to be of no category, or their like would be taken for members."""
    partition, labels, features = evidence.partition, evidence.posterior.labels, evidence.observed.features
    is_kept = ~is_unfamiliar | is_unfamiliar.all()
    kept = Partition.of(partition.categories[is_kept], partition.components[is_kept])
    components = _components(
        select_rows(features, is_kept), kept, np.unique(partition.categories[is_kept]), are_labelled=False
    )
    if not len(labels.classes):
        return components
    return components + _components(features[labels.rows], labels.partition, labels.classes, are_labelled=True)


def _components(
    features: np.ndarray, partition: Partition, categories: np.ndarray, *, are_labelled: bool
) -> Components:
    means, sizes = group_means(features, partition.components), np.bincount(partition.components)
    return Components(means, sizes, categories[partition.category_of_component], np.full(len(sizes), are_labelled))
