"""Fitting the discount on the confidence of the search's own rows, and reporting what it does."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from fac.methods.mixture.confidence import CONFIDENT_FROM
from fac.methods.mixture.network import MOST_DEVIATIONS, Perceptron, forward
from fitting.examples import Examples

_RIDGE = 1e-4  # on the weights of standardised predictors


def fit_discount(examples: Sequence[Examples]) -> Perceptron:
    """By weighted cross-entropy of sigmoid(log-odds - softplus(w · predictors + b)).

    It has no hidden layer, since one did no better on data sets that were left out.
    """
    names, predictors, targets, weights = _concatenate(examples)
    is_right, log_odds = targets[:, 0], predictors[:, names.index("log_odds")]
    means, deviations = predictors.mean(0), predictors.std(0)
    design = np.c_[(predictors - means) / deviations, np.ones(len(predictors))]

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        discounts, penalised = design @ parameters, np.r_[parameters[:-1], 0]
        odds = log_odds - np.logaddexp(0, discounts)
        loss = weights @ np.logaddexp(0, np.where(is_right, -odds, odds))
        gradient = (weights * (is_right - expit(odds)) * expit(discounts)) @ design
        return loss + _RIDGE * penalised @ penalised, gradient + 2 * _RIDGE * penalised

    parameters = minimize(loss_and_gradient, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    # The rows that matter lie far out in the tails, so the scales are chosen such that none of the examples is clipped.
    scales = np.abs(predictors - means).max(0) / MOST_DEVIATIONS
    return Perceptron(names, [means, scales, (parameters[:-1] * scales / deviations)[:, None], parameters[-1:]])


def report_discount(discount: Perceptron, examples: Sequence[Examples]) -> Iterator[str]:
    """Lines that say which rows are confident, without the discount and with it."""
    names, predictors, targets, weights = _concatenate(examples)
    is_right, is_absorbed, is_known = targets.T
    before = predictors[:, names.index("log_odds")]
    after = before - np.logaddexp(0, forward(discount.arrays, predictors)[:, 0])
    for name, odds in [("without the discount", before), ("with it", after)]:
        is_confident = expit(odds) >= CONFIDENT_FROM
        of_all, in_known, in_found = (
            _share(is_confident, weights * chosen) for chosen in (1, is_absorbed & is_known, is_absorbed & ~is_known)
        )
        right = _share(is_right, weights * is_confident)
        yield f"{name}: {of_all:.1%} of the rows are confident, and {right:.1%} of those are right"
        yield f"  of missed rare classes, {in_known:.1%} in labelled categories and {in_found:.1%} in discovered ones"


def _share(is_true: np.ndarray, weights: np.ndarray) -> float:
    """NaN where a small fit has no such rows."""
    return np.average(is_true, weights=weights) if weights.any() else np.nan


def _concatenate(examples: Sequence[Examples]) -> Examples:
    """The weights sum to 1."""
    predictors, targets, weights = (np.concatenate(column) for column in list(zip(*examples, strict=True))[1:])
    return Examples(examples[0].names, predictors.astype(float), targets, weights / weights.sum(dtype=float))
