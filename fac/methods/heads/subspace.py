"""The head of the method `graph`, and the calibration of its confidence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fac.compute.arrays import Array
from fac.compute.blocks import blocks
from fac.compute.partitions import renumber_groups, rows_by_group
from fac.compute.vectors import softmax
from fac.core.settings import Fraction, NonNegative, Positive
from fac.core.types import State
from fac.methods.heads.subspace_scores import SubspaceScorer
from fac.methods.memory.gaussians import Gaussians
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.protocols import Classifier, Prediction, TrainingSet
from fac.methods.seeds import Seed

# The prior for calibration, and its weight as a number of labelled rows. Set by hand.
_PRIOR_STATE = {"sharpness": 25.0, "shortfall": 0.25, "rows": 30}
_UNFAMILIAR_SHARE = 0.03  # of held-out labelled rows are called unfamiliar
_PRIOR_MISTAKES = 3  # with so many held-out mistakes, the measured temperature counts for half
# These bound the time that calibration takes.
_FOLDS = 5
_ENOUGH_HELD_OUT = 400
_MAX_HELD_OUT = 4096  # in a fold
_MAX_CALIBRATED = 100_000


@dataclass(frozen=True, kw_only=True)
class SubspaceHead:
    """Classify by the cosine to each whitened mean, widened along the directions in which that category varies.

    `SubspaceScorer` has the formula. It is closed-form, so only what confidence needs is fitted and kept:

        sharpness   the inverse temperature of the scores
        shortfall   how far a row's cosine may fall below the expected one before it is unfamiliar
        rows        how many held-out rows those two rest on
        purity      (C,) the mean probability that a category's rows gave it
        labelled    (C,) whether it has a label, and so is taken to be pure
    """

    shrinkage: Positive = 0.1  # the whitening's shrinkage, as in the metric
    width: NonNegative = 0.3  # the weight of a category's own directions; 0 leaves the nearest mean
    ridge: Positive = 0.6  # a direction with this much scatter counts for half
    prior: NonNegative = 0.01  # the weight of the logarithm of a category's size
    most_sharpness: Positive = 35.0  # the largest inverse temperature that calibration tries

    def fit(self, previous: State, data: TrainingSet, seed: Seed) -> State:
        state = dict(previous) or {name: np.array(value) for name, value in _PRIOR_STATE.items()}
        state |= self._calibrate(state, data, seed)
        return {**state, **self._update_purity(state, data)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        scorer = self._build_scorer(gaussians)
        purity = np.where(state["labelled"], np.float32(1), state["purity"])
        sharpness = float(state["sharpness"])

        def classify(features: Array, pseudo_labels: np.ndarray | None) -> Prediction:
            if pseudo_labels is None:
                scored = scorer.score(features)
            else:
                scored = scorer.score_leave_one_out(features, pseudo_labels)
            probabilities = softmax(sharpness * scored.scores)
            return Prediction(probabilities, purity, scorer.compute_shortfalls(scored) > state["shortfall"])

        return classify

    def apply_corrections(self, state: State, origins: np.ndarray, is_named: np.ndarray) -> State:
        return {**state, "purity": state["purity"][origins], "labelled": is_named}

    def _build_scorer(self, gaussians: Gaussians) -> SubspaceScorer:
        return SubspaceScorer(gaussians, shrinkage=self.shrinkage, width=self.width, ridge=self.ridge, prior=self.prior)

    def _calibrate(self, state: State, data: TrainingSet, seed: Seed) -> State:
        """Cross-validate on the session's labelled rows, and blend the measured values into the state.

        The inverse temperature maximises the likelihood of the held-out rows, and the shortfall is a quantile that
        few of them exceed. The result is empty if no row can be held out.
        """
        rows = np.flatnonzero(data.is_labelled)
        if len(rows) > _MAX_CALIBRATED:
            rows = seed.generator().choice(rows, _MAX_CALIBRATED, replace=False)
        features, classes = data.features[rows], renumber_groups(data.categories[rows])

        candidates = np.geomspace(self.most_sharpness / 8, self.most_sharpness, 24, dtype=np.float32)
        losses = np.zeros(len(candidates))
        shortfalls: list[float] = []
        mistakes = 0
        for held_out in _make_folds(classes, seed.generator()):
            rest = np.delete(features, held_out, 0), np.delete(classes, held_out)
            scorer = self._build_scorer(GaussianMemory().update(None, *rest, data.gaussians.backend))
            scored = scorer.score(features[held_out])
            shortfalls.extend(scorer.compute_shortfalls(scored))
            mistakes += int((scored.scores.argmax(1) != classes[held_out]).sum())
            right = np.arange(len(held_out)), classes[held_out]
            losses -= [np.log(softmax(beta * scored.scores)[right]).sum() for beta in candidates]
        if not shortfalls:
            return {}

        best = candidates[::-1][losses[::-1].argmin()]  # the sharpest of equals
        # Only mistakes constrain the temperature, and rows that the backbone was tuned on make almost none.
        weight = mistakes / (mistakes + _PRIOR_MISTAKES)
        measured = {
            "sharpness": weight * best + (1 - weight) * state["sharpness"],
            "shortfall": np.quantile(shortfalls, 1 - _UNFAMILIAR_SHARE),
        }
        share = len(shortfalls) / (len(shortfalls) + state["rows"])
        blended = {name: np.array(share * value + (1 - share) * state[name]) for name, value in measured.items()}
        return {**blended, "rows": np.array(state["rows"] + len(shortfalls))}

    def _update_purity(self, state: State, data: TrainingSet) -> State:
        """Update the mean probability that each category's rows give it. A low one suggests a mixture of classes."""
        scorer, categories = self._build_scorer(data.gaussians), data.categories
        own_probabilities = np.ones(len(categories))
        unlabelled = np.flatnonzero(~data.is_labelled)
        for block in blocks(len(unlabelled)):
            rows = unlabelled[block]
            scored = scorer.score_leave_one_out(data.features[rows], categories[rows])
            probabilities = softmax(float(state["sharpness"]) * scored.scores)
            own_probabilities[rows] = probabilities[np.arange(len(rows)), categories[rows]]

        total = len(data.gaussians.counts)
        purity = np.zeros(total, np.float32)
        has_label = np.bincount(categories[data.is_labelled], minlength=total) > 0
        if "purity" in state:
            purity[: len(state["purity"])] = state["purity"]
            has_label[: len(state["labelled"])] |= state["labelled"]
        purity += np.bincount(categories, own_probabilities - purity[categories], total) / data.gaussians.counts
        return {"purity": purity, "labelled": has_label}


@dataclass(frozen=True, kw_only=True)
class LenientSubspaceHead(SubspaceHead):
    """The subspace head, but it asks a lower cosine of a varied or small category, whose members lie further out."""

    shrinkage: Positive = 0.05  # the whitening's shrinkage, as in the metric
    prior: NonNegative = 0.0  # the weight of the logarithm of a category's size
    leniency: Fraction = 0.25  # the power of a member's expected cosine by which scores are divided

    def _build_scorer(self, gaussians: Gaussians) -> SubspaceScorer:
        settings = {name: getattr(self, name) for name in ("shrinkage", "width", "ridge", "prior", "leniency")}
        return SubspaceScorer(gaussians, **settings)


def _make_folds(classes: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield stratified folds of row numbers until enough have been held out. Every class keeps a row."""
    rows_of = rows_by_group(classes)
    if len(rows_of) < 2:
        return
    shuffled = [random.permutation(rows) for rows in rows_of.values()]
    eligible = np.concatenate([rows if len(rows) > 1 else rows[:0] for rows in shuffled])
    for fold in range(min(_FOLDS, len(eligible))):
        yield random.permutation(eligible[fold::_FOLDS])[:_MAX_HELD_OUT]
        if (fold + 1) * len(eligible) >= _FOLDS * _ENOUGH_HELD_OUT:
            return
