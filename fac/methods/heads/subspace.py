"""The head of `graph`, and the calibration of its confidence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fac.compute.arrays import Array
from fac.compute.blocks import blocks
from fac.compute.partitions import renumbered, rows_by_group
from fac.compute.vectors import softmax
from fac.core.settings import Fraction, NonNegative, Positive
from fac.core.types import State
from fac.methods.heads.subspace_scores import SubspaceScorer
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.protocols import Classifier, Prediction, TrainingSet
from fac.methods.seeds import Seed

# What is assumed until labels say otherwise, and how many labelled rows that is worth. Set by hand.
_PRIOR_STATE = {"sharpness": 25.0, "shortfall": 0.25, "rows": 30}
_UNFAMILIAR_SHARE = 0.03  # of held-out labelled rows are called unfamiliar
_TELLING_MISTAKES = 3  # with so many held-out mistakes, the measured temperature counts for half
# These bound the time that calibration takes.
_FOLDS = 5
_ENOUGH_HELD_OUT = 400
_MOST_HELD_OUT = 4096  # in a fold
_MOST_CALIBRATED = 100_000


@dataclass(frozen=True, kw_only=True)
class SubspaceHead:
    """The cosine to each category's whitened mean, widened along the directions in which that category varies.

    `SubspaceScorer` has the formula. It is closed-form, so only what confidence needs is fitted and kept:

        sharpness   the inverse temperature of the scores
        shortfall   the one beyond which a row is unfamiliar
        rows        how many held-out rows those two rest on
        purity      (C,) the mean probability that a category's rows gave it
        labelled    (C,) whether it has a label, and so is taken to be pure
    """

    shrinkage: Positive = 0.1  # of the whitening, as the metric's
    width: NonNegative = 0.3  # the weight of a category's own directions; 0 leaves the nearest mean
    ridge: Positive = 0.6  # a direction with this much scatter counts for half
    prior: NonNegative = 0.01  # the weight of the logarithm of a category's size
    most_sharpness: Positive = 35.0  # the largest inverse temperature that calibration tries

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        state = dict(previous) or {name: np.array(value) for name, value in _PRIOR_STATE.items()}
        state |= self._calibration(state, data, seed)
        return {**state, **self._purity(state, data)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        scorer = self.scorer(gaussians)
        purity = np.where(state["labelled"], np.float32(1), state["purity"])
        sharpness = float(state["sharpness"])

        def classify(features: Array, taught: np.ndarray | None) -> Prediction:
            scored = scorer.score(features) if taught is None else scorer.score_taught(features, taught)
            probabilities = softmax(sharpness * scored.scores)
            return Prediction(probabilities, purity, scorer.shortfalls(scored) > state["shortfall"])

        return classify

    def revise(self, state: State, origins: np.ndarray, is_named: np.ndarray) -> State:
        return {**state, "purity": state["purity"][origins], "labelled": is_named}

    def scorer(self, gaussians: Gaussians) -> SubspaceScorer:
        return SubspaceScorer(gaussians, shrinkage=self.shrinkage, width=self.width, ridge=self.ridge, prior=self.prior)

    def _calibration(self, state: State, data: TrainingSet, seed: Seed) -> State:
        """Cross-validate on the session's labelled rows, and blend what that measures into the state.

        The inverse temperature is the one under which held-out rows are likeliest, and the shortfall one that
        few of them pass. Empty where no row can be held out.
        """
        rows = np.flatnonzero(data.is_labelled)
        if len(rows) > _MOST_CALIBRATED:
            rows = seed.generator().choice(rows, _MOST_CALIBRATED, replace=False)
        features, classes = data.features[rows], renumbered(data.categories[rows])

        candidates = np.geomspace(self.most_sharpness / 8, self.most_sharpness, 24, dtype=np.float32)
        losses = np.zeros(len(candidates))
        shortfalls: list[float] = []
        mistakes = 0
        for held in _folds(classes, seed.generator()):
            rest = np.delete(features, held, 0), np.delete(classes, held)
            scorer = self.scorer(GaussianMemory().update(None, *rest, data.gaussians.backend))
            scored = scorer.score(features[held])
            shortfalls.extend(scorer.shortfalls(scored))
            mistakes += int((scored.scores.argmax(1) != classes[held]).sum())
            right = np.arange(len(held)), classes[held]
            losses -= [np.log(softmax(beta * scored.scores)[right]).sum() for beta in candidates]
        if not shortfalls:
            return {}

        best = candidates[::-1][losses[::-1].argmin()]  # the sharpest of equals
        # Only mistakes tell how sharp to be, and rows that the backbone was tuned on make almost none.
        trust = mistakes / (mistakes + _TELLING_MISTAKES)
        measured = {
            "sharpness": trust * best + (1 - trust) * state["sharpness"],
            "shortfall": np.quantile(shortfalls, 1 - _UNFAMILIAR_SHARE),
        }
        share = len(shortfalls) / (len(shortfalls) + state["rows"])
        blended = {name: np.array(share * value + (1 - share) * state[name]) for name, value in measured.items()}
        return {**blended, "rows": np.array(state["rows"] + len(shortfalls))}

    def _purity(self, state: State, data: TrainingSet) -> State:
        """A running mean over each category's rows. One whose rows could be elsewhere is likely a mixture."""
        scorer, categories = self.scorer(data.gaussians), data.categories
        belonging = np.ones(len(categories))
        unlabelled = np.flatnonzero(~data.is_labelled)
        for block in blocks(len(unlabelled)):
            rows = unlabelled[block]
            scored = scorer.score_taught(data.features[rows], categories[rows])
            probabilities = softmax(float(state["sharpness"]) * scored.scores)
            belonging[rows] = probabilities[np.arange(len(rows)), categories[rows]]

        total = len(data.gaussians.counts)
        purity = np.zeros(total, np.float32)
        has_label = np.bincount(categories[data.is_labelled], minlength=total) > 0
        if "purity" in state:
            purity[: len(state["purity"])] = state["purity"]
            has_label[: len(state["labelled"])] |= state["labelled"]
        purity += np.bincount(categories, belonging - purity[categories], total) / data.gaussians.counts
        return {"purity": purity, "labelled": has_label}


@dataclass(frozen=True, kw_only=True)
class LenientSubspaceHead(SubspaceHead):
    """As `SubspaceHead`, but a varied or small category, whose members lie further from its mean, is held to less."""

    shrinkage: Positive = 0.05  # of the whitening, as the metric's
    prior: NonNegative = 0.0  # the weight of the logarithm of a category's size, which says little of a young one
    leniency: Fraction = 0.25  # the power of a member's expected cosine by which scores are divided

    def scorer(self, gaussians: Gaussians) -> SubspaceScorer:
        settings = {name: getattr(self, name) for name in ("shrinkage", "width", "ridge", "prior", "leniency")}
        return SubspaceScorer(gaussians, **settings)


def _folds(classes: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Row numbers to hold out in turn, evenly over the classes, until there have been enough. Each keeps a row."""
    rows_of = rows_by_group(classes)
    if len(rows_of) < 2:
        return
    shuffled = [random.permutation(rows) for rows in rows_of.values()]
    dealt = np.concatenate([rows if len(rows) > 1 else rows[:0] for rows in shuffled])
    for fold in range(min(_FOLDS, len(dealt))):
        yield random.permutation(dealt[fold::_FOLDS])[:_MOST_HELD_OUT]
        if (fold + 1) * len(dealt) >= _FOLDS * _ENOUGH_HELD_OUT:
            return
