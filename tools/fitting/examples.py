"""Running the search on a problem whose truth is known, and noting what each of its decisions should have been."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fac.compute.engines import CpuEngine
from fac.methods.heads.mixture import MixtureHead, Scorer
from fac.methods.memory.low_rank import GaussianMemory
from fac.methods.mixture import confidence
from fac.methods.mixture.assignment import Choices
from fac.methods.mixture.evidence import Evidence
from fac.methods.mixture.network import Networks, Perceptron, Predictors, as_matrix
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.pairs import Pairs, keep_predictors, merge_predictors
from fac.methods.mixture.partition import cross_table
from fac.methods.mixture.reviser import components_of
from fac.methods.mixture.search import Search
from fitting.simulation import Problem

_MOST_EXAMPLES = {"merge": 450, "keep": 250, "confidence": 350, "discount": 300}  # of one problem
_COST_OF_A_CATEGORY = 0.4  # in rows, since somebody must look at it
_MOST_RARE = 10  # rows of a class


class Examples(NamedTuple):
    names: list[str]
    predictors: np.ndarray  # (n, names)
    targets: np.ndarray  # (n, outputs) 0 or 1
    weights: np.ndarray  # (n,) what a wrong decision costs


@dataclass(frozen=True, kw_only=True)
class RecordedSearch(Search):
    """Without networks, it decides by the truth and some noise, which gives the first networks their examples."""

    truth: np.ndarray
    random: np.random.Generator
    offset: float  # in favour of fewer categories, so that there are examples from both sides of the bar
    noted: dict[str, list[Examples]] = field(default_factory=lambda: defaultdict(list))

    def merge_odds(self, evidence: Evidence, pairs: Pairs) -> np.ndarray:
        """A merge gains the source's share of the target's class, less that of its commonest other class."""
        counts, classes = _tally(evidence, self.truth)
        shares = counts[pairs.sources] / counts[pairs.sources].sum(1, keepdims=True)
        rows, wanted = np.arange(len(shares)), classes[pairs.targets]
        own = shares[rows, wanted]
        shares[rows, wanted] = 0
        gains, sizes = own - shares.max(1), evidence.partition.sizes[pairs.sources]
        predictors = merge_predictors(evidence, pairs)
        self._note("merge", predictors, gains, sizes)
        return self.offset + (self.networks.merge(predictors)[:, 0] if self.networks else self._noisy(gains))

    def keep_odds(self, evidence: Evidence, choices: Choices) -> np.ndarray:
        """A category gains the rows that are right in it, less those that would be right in their next best."""
        counts, classes = _tally(evidence, self.truth)
        observed, sizes = evidence.observed, evidence.partition.sizes
        categories, truth = evidence.partition.categories[choices.rows], self.truth[choices.rows]
        is_main = (counts.argmax(0)[classes] == np.arange(len(classes))) & (classes >= observed.classes)
        kept = np.bincount(categories, is_main[categories] & (classes[categories] == truth), len(sizes))
        dissolved = np.bincount(categories, classes[choices.runners_up] == truth, len(sizes))
        gains = ((kept - dissolved - _COST_OF_A_CATEGORY) / sizes)[observed.classes :]
        predictors = keep_predictors(evidence, choices)
        self._note("keep", predictors, gains, sizes[observed.classes :])
        return self.networks.keep(predictors)[:, 0] - self.offset if self.networks else self._noisy(gains)

    def _noisy(self, gains: np.ndarray) -> np.ndarray:
        return 1 + 4 * gains + self.random.normal(0, 1.2, len(gains))

    def _note(self, network: str, predictors: Predictors, gains: np.ndarray, sizes: np.ndarray) -> None:
        weights = np.abs(gains) * np.minimum(sizes, 300) ** 0.75
        names = list(predictors)
        self.noted[network].append(Examples(names, as_matrix(predictors, names), gains[:, None] > 0, weights))


def examples_of(problem: Problem, networks: Networks | None, random: np.random.Generator) -> dict[str, Examples]:
    """By network. Every problem has about the same say, whatever its size."""
    observed, truth = problem.observed, problem.truth
    if len(observed.unlabelled) < 10:
        return {}
    search = RecordedSearch(
        networks=networks, engine=CpuEngine(), truth=truth, random=random, offset=random.uniform(-0.9, 0.6)
    )
    evidence = search(observed, random)

    _, classes = _tally(evidence, truth)
    guesses = classes[evidence.partition.categories[observed.unlabelled]]
    noted = [_judged(confidence.own_predictors(evidence), guesses, truth[observed.unlabelled], classes)]
    if not observed.absent and len(problem.later):
        is_unfamiliar = np.zeros(len(observed), bool)
        if networks:
            _, p_unfamiliar = confidence.probabilities(networks.confidence.arrays, noted[0].predictors)
            is_unfamiliar[observed.unlabelled] = p_unfamiliar > confidence.UNFAMILIAR_FROM
        noted.append(_of_later_rows(evidence, is_unfamiliar, classes, *_draw_predicted_rows(problem, random)))
    if observed.classes > 1 and len(problem.later):
        noted.append(_after_first_session(search, problem))
    search.noted["confidence"] = noted
    return {network: _sample(noted, _MOST_EXAMPLES[network], random) for network, noted in search.noted.items()}


def _draw_predicted_rows(problem: Problem, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Features and truth of the later rows. People also run `predict` on learnt images, so some of those are added."""
    unlabelled, truth = problem.observed.unlabelled, problem.truth
    is_outlier = np.bincount(truth)[truth[unlabelled]] < 3
    again = unlabelled[is_outlier | (random.random(len(unlabelled)) < 20 / len(unlabelled))]
    return np.vstack([problem.later, problem.observed.features[again]]), np.r_[problem.later_truth, truth[again]]


def _after_first_session(search: RecordedSearch, problem: Problem) -> Examples:
    """Predict from the labelled rows alone, with more or fewer rows of new classes among the later ones."""
    observed, random = problem.observed, search.random
    is_labelled = observed.labels >= 0
    columns = {name: getattr(observed, name)[is_labelled] for name in ("features", "labels", "frames", "previous")}
    evidence = search(Observations(contexts=observed.contexts[:, is_labelled], **columns), random)
    is_new = problem.later_truth >= observed.classes
    is_tried = ~is_new | (random.random(len(is_new)) < random.random() ** 3)
    is_unfamiliar, classes = np.zeros(len(evidence.observed), bool), np.arange(observed.classes)
    return _of_later_rows(evidence, is_unfamiliar, classes, problem.later[is_tried], problem.later_truth[is_tried])


def discount_examples(
    evidence: Evidence, truth: np.ndarray, network: Perceptron, random: np.random.Generator
) -> Examples:
    """The first target is whether a row is right. The others only serve to report on the fit.

    They say whether it is of a rare class that has no category, and whether its category is a labelled one.
    """
    observed, (_, classes) = evidence.observed, _tally(evidence, truth)
    own = confidence.own_predictors(evidence)
    predictors = confidence.discount_predictors(evidence, own, confidence.probabilities(network.arrays, own)[0])
    categories, sizes = evidence.partition.categories, np.bincount(truth)[truth]
    is_absorbed = ~np.isin(truth, classes) & (sizes > 1) & (sizes <= _MOST_RARE)
    targets = np.c_[classes[categories] == truth, is_absorbed, categories < observed.classes][observed.unlabelled]
    names = list(predictors)
    examples = Examples(names, as_matrix(predictors, names), targets, np.ones(len(targets)))
    return _sample([examples], _MOST_EXAMPLES["discount"], random)


def _tally(evidence: Evidence, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, classes) each category's rows by their truth, and (K,) the class that it stands for."""
    partition, known = evidence.partition, evidence.observed.classes
    counts = cross_table(partition.categories, truth, (len(partition), truth.max() + 1))
    return counts, np.r_[:known, counts[known:].argmax(1)].astype(int)


def _of_later_rows(
    evidence: Evidence, is_unfamiliar: np.ndarray, classes: np.ndarray, features: np.ndarray, truth: np.ndarray
) -> Examples:
    gaussians = GaussianMemory(rank=1).update(None, evidence.observed.features, evidence.partition.categories)
    logits, predictors = Scorer(
        MixtureHead(), components_of(evidence, is_unfamiliar), confidence.category_predictors(evidence), gaussians
    )(features)
    examples = _judged(predictors, classes[logits.argmax(0)], truth, classes)
    return examples._replace(weights=examples.weights / 2)


def _judged(predictors: np.ndarray, guesses: np.ndarray, truth: np.ndarray, classes: np.ndarray) -> Examples:
    targets = np.c_[guesses == truth, ~np.isin(truth, classes)]
    return Examples(list(confidence.NAMES), predictors, targets, np.full(len(truth), 1 / max(len(truth), 30)))


def _sample(noted: list[Examples], most: int, random: np.random.Generator) -> Examples:
    """Weighty examples are the likelier to be drawn, and then weigh less."""
    predictors, targets, weights = (np.concatenate(column) for column in list(zip(*noted, strict=True))[1:])
    chances = np.minimum(most * weights / (weights.sum() + 1e-9), 1)
    is_drawn = random.random(len(chances)) < chances
    weights = weights[is_drawn] / chances[is_drawn]
    weights *= (len(weights) / most) ** 0.5 / (weights.sum() + 1e-9)
    return Examples(noted[0].names, predictors[is_drawn], targets[is_drawn], weights.astype(np.float32))
