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
from fac.methods.mixture.pairs import Pairs, join_predictors, keep_predictors
from fac.methods.mixture.partition import cross_table
from fac.methods.mixture.reviser import components_of
from fac.methods.mixture.search import Search
from fitting.simulation import Problem

_MOST_EXAMPLES = {"join": 450, "keep": 250, "confidence": 350, "discount": 300}  # of one problem
_COST_OF_A_CATEGORY = 0.4  # in rows, since somebody must look at it
_MOST_RARE = 10  # rows of a class


class Examples(NamedTuple):
    names: list[str]
    predictors: np.ndarray  # (n, names)
    targets: np.ndarray  # (n, outputs) 0 or 1
    weights: np.ndarray  # (n,) what a wrong decision costs


@dataclass(frozen=True, kw_only=True)
class Watched(Search):
    """Without networks, it decides by the truth and some noise, which gives the first networks their examples."""

    truth: np.ndarray
    random: np.random.Generator
    offset: float  # in favour of fewer categories, so that there are examples from both sides of the bar
    noted: dict[str, list[Examples]] = field(default_factory=lambda: defaultdict(list))

    def join_odds(self, evidence: Evidence, pairs: Pairs) -> np.ndarray:
        """A join gains the source's share of the target's class, less that of its commonest other class."""
        counts, classes = _tally(evidence, self.truth)
        shares = counts[pairs.sources] / counts[pairs.sources].sum(1, keepdims=True)
        rows, wanted = np.arange(len(shares)), classes[pairs.targets]
        own = shares[rows, wanted]
        shares[rows, wanted] = 0
        gains, sizes = own - shares.max(1), evidence.partition.sizes[pairs.sources]
        predictors = join_predictors(evidence, pairs)
        self._note("join", predictors, gains, sizes)
        return self.offset + (self.networks.join(predictors)[:, 0] if self.networks else self._noisy(gains))

    def keep_odds(self, evidence: Evidence, choices: Choices) -> np.ndarray:
        """A category gains the rows that are right in it, less those that would be right in their next best."""
        counts, classes = _tally(evidence, self.truth)
        seen, sizes = evidence.posterior.around.seen, evidence.partition.sizes
        categories, truth = evidence.partition.categories[choices.rows], self.truth[choices.rows]
        is_main = (counts.argmax(0)[classes] == np.arange(len(classes))) & (classes >= seen.classes)
        kept = np.bincount(categories, is_main[categories] & (classes[categories] == truth), len(sizes))
        dissolved = np.bincount(categories, classes[choices.runners_up] == truth, len(sizes))
        gains = ((kept - dissolved - _COST_OF_A_CATEGORY) / sizes)[seen.classes :]
        predictors = keep_predictors(evidence, choices)
        self._note("keep", predictors, gains, sizes[seen.classes :])
        return self.networks.keep(predictors)[:, 0] - self.offset if self.networks else self._noisy(gains)

    def _noisy(self, gains: np.ndarray) -> np.ndarray:
        return 1 + 4 * gains + self.random.normal(0, 1.2, len(gains))

    def _note(self, network: str, predictors: Predictors, gains: np.ndarray, sizes: np.ndarray) -> None:
        weights = np.abs(gains) * np.minimum(sizes, 300) ** 0.75
        names = list(predictors)
        self.noted[network].append(Examples(names, as_matrix(predictors, names), gains[:, None] > 0, weights))


def examples_of(problem: Problem, networks: Networks | None, random: np.random.Generator) -> dict[str, Examples]:
    """By network. Every problem has about the same say, whatever its size."""
    seen, truth = problem.seen, problem.truth
    if len(seen.free) < 10:
        return {}
    search = Watched(
        networks=networks, engine=CpuEngine(), truth=truth, random=random, offset=random.uniform(-0.9, 0.6)
    )
    evidence = search(seen, random)

    _, classes = _tally(evidence, truth)
    guesses = classes[evidence.partition.categories[seen.free]]
    noted = [_judged(confidence.own_predictors(evidence), guesses, truth[seen.free], classes)]
    if not seen.absent and len(problem.later):
        # People also run `predict` on the images that were learnt, strays included.
        is_unfamiliar = np.zeros(len(seen), bool)
        if networks:
            is_unfamiliar[seen.free] = (
                confidence.chances(networks.confidence.arrays, noted[0].predictors)[1] > confidence.UNFAMILIAR_FROM
            )
        again = seen.free[
            (np.bincount(truth)[truth[seen.free]] < 3) | (random.random(len(seen.free)) < 20 / len(seen.free))
        ]
        rows, their_truth = np.vstack([problem.later, seen.features[again]]), np.r_[problem.later_truth, truth[again]]
        noted.append(_of_later_rows(evidence, is_unfamiliar, classes, rows, their_truth))
    if seen.classes > 1 and len(problem.later):  # as after the first session, with more or fewer new classes to come
        is_labelled = seen.labels >= 0
        columns = {name: getattr(seen, name)[is_labelled] for name in ("features", "labels", "frames", "previous")}
        first = search(Observations(contexts=seen.contexts[:, is_labelled], **columns), random)
        is_new = problem.later_truth >= seen.classes
        is_tried = ~is_new | (random.random(len(is_new)) < random.random() ** 3)
        noted.append(
            _of_later_rows(
                first,
                np.zeros(len(first.seen), bool),
                np.arange(seen.classes),
                problem.later[is_tried],
                problem.later_truth[is_tried],
            )
        )
    search.noted["confidence"] = noted
    return {network: _sample(noted, _MOST_EXAMPLES[network], random) for network, noted in search.noted.items()}


def discount_examples(
    evidence: Evidence, truth: np.ndarray, network: Perceptron, random: np.random.Generator
) -> Examples:
    """The first target is whether a row is right. The others only serve to report on the fit.

    They say whether it is of a rare class that has no category, and whether its category is a labelled one.
    """
    seen, (_, classes) = evidence.seen, _tally(evidence, truth)
    own = confidence.own_predictors(evidence)
    predictors = confidence.discount_predictors(evidence, own, confidence.chances(network.arrays, own)[0])
    categories, sizes = evidence.partition.categories, np.bincount(truth)[truth]
    is_absorbed = ~np.isin(truth, classes) & (sizes > 1) & (sizes <= _MOST_RARE)
    targets = np.c_[classes[categories] == truth, is_absorbed, categories < seen.classes][seen.free]
    names = list(predictors)
    examples = Examples(names, as_matrix(predictors, names), targets, np.ones(len(targets)))
    return _sample([examples], _MOST_EXAMPLES["discount"], random)


def _tally(evidence: Evidence, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, classes) each category's rows by their truth, and (K,) the class that it stands for."""
    partition, given = evidence.partition, evidence.seen.classes
    counts = cross_table(partition.categories, truth, (len(partition), truth.max() + 1))
    return counts, np.r_[:given, counts[given:].argmax(1)].astype(int)


def _of_later_rows(
    evidence: Evidence, is_unfamiliar: np.ndarray, classes: np.ndarray, features: np.ndarray, truth: np.ndarray
) -> Examples:
    gaussians = GaussianMemory(rank=1).update(
        None, evidence.posterior.around.seen.features, evidence.partition.categories
    )
    logits, predictors = Scorer(
        MixtureHead(), components_of(evidence, is_unfamiliar), confidence.soundness(evidence), gaussians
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
