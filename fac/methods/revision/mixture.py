"""Rows choosing between categories: classification EM on the sphere, with a prior for each session."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from fac.compute.blocks import parallel_blocks
from fac.compute.partitions import group_sums
from fac.compute.threads import parallel_map
from fac.compute.vectors import l2_normalise

_SIZE_POWER = 0.5  # Bayes' rule has 1, under which large categories gather every outlier. Chosen on training rows.
_NEVER = np.float32(-1e4)  # the logit of a category that a row may not take


@dataclass(frozen=True)
class FreeRows:
    """The m rows that may move."""

    projected: np.ndarray  # (m, d), L2-normalised
    sessions: np.ndarray  # (m,) from 0 to T - 1, which is the batch's
    weights: np.ndarray  # (m,) how many rows each stands for
    homes: np.ndarray  # (m,) the category that each had before this session, or -1


@dataclass(frozen=True)
class Anchors:
    """What stays as it is in each of K categories: the rows that may not move, summed up."""

    sums: np.ndarray  # (K, d)
    presence: np.ndarray  # (K, T) how many are from each session
    sizes: np.ndarray  # (K,) how many rows they stand for
    cohorts: np.ndarray  # (K,) the session in which the category came, from 0 to T - 1
    is_old: np.ndarray  # (K,) whether it was there before this session
    is_labelled: np.ndarray  # (K,) whether it is known to be a class

    def __len__(self) -> int:
        return len(self.sums)

    @property
    def counts(self) -> np.ndarray:
        return self.presence.sum(1)

    def padded(self, total: int) -> Self:
        """With empty categories of this session's cohort, to make up that number."""
        arrays = {}
        for column in fields(self):
            array = getattr(self, column.name)
            arrays[column.name] = np.concatenate([array, np.zeros((total - len(self), *array.shape[1:]), array.dtype)])
        arrays["cohorts"][len(self) :] = self.presence.shape[1] - 1
        return type(self)(**arrays)


class Contenders(NamedTuple):
    """Each is (m,), and compares a given category of each row with the likeliest of the others."""

    cosines: np.ndarray  # to the given one
    rivals: np.ndarray
    rival_cosines: np.ndarray
    leads: np.ndarray  # the rival's logit, less the given one's


@dataclass(frozen=True)
class Mixture:
    """A partition of the rows. Row x of session t gives category k the logit

        β · cos(x, mean of k without x) + log(rate of k's cohort in t) + ½ log(size of k / usual size in its cohort)

    A cohort is the categories that came in one session, and its rate the rows that it has in t for each of them.
    So where a batch holds no earlier class, earlier categories take few of its rows.
    """

    rows: FreeRows
    base: Anchors
    categories: np.ndarray  # (m,), or -1 for none yet. Those beyond the anchors' are clusters of this session.
    inverse_temperature: float  # β

    def with_categories(self, categories: np.ndarray) -> "Mixture":
        """Clusters beyond the anchors' are numbered on without gaps."""
        is_kept = np.bincount(categories + 1, minlength=len(self.base) + 1)[1:] > 0
        is_kept[: len(self.base)] = True
        numbers = np.append(is_kept.cumsum() - 1, -1)
        return Mixture(self.rows, self.base, numbers[categories], self.inverse_temperature)

    def stepped(self, rounds: int = 1) -> "Mixture":
        """After so many rounds in which every row takes its likeliest category."""
        mixture = self
        for _ in range(rounds):
            contenders = mixture.contenders
            if not (contenders.leads > 0).any():
                break
            mixture = mixture.with_categories(np.where(contenders.leads > 0, contenders.rivals, mixture.categories))
        return mixture

    def without(self, is_dissolved: np.ndarray) -> "Mixture":
        """One round in which no row may take the (K,) categories that are ``is_dissolved``."""
        rivals, leads = self.contenders.rivals, self.contenders.leads
        leaves = is_dissolved[self.categories] | ((leads > 0) & ~is_dissolved[rivals])
        chosen = np.where(leaves, rivals, self.categories)
        mixture = self.with_categories(np.where(is_dissolved[chosen], -1, chosen))
        return mixture.stepped() if (mixture.categories < 0).any() else mixture

    def __len__(self) -> int:
        return max(len(self.base), int(self.categories.max()) + 1)

    @cached_property
    def anchors(self) -> Anchors:
        return self.base.padded(len(self))

    @cached_property
    def sums(self) -> np.ndarray:
        """(K, d)"""
        return self.anchors.sums + group_sums(self.rows.projected, self.categories, len(self))

    @cached_property
    def presence(self) -> np.ndarray:
        """(K, T) the rows from each session."""
        total, sessions = self.anchors.presence.shape
        cells = (self.categories * sessions + self.rows.sessions)[self.categories >= 0]
        return self.anchors.presence + np.bincount(cells, minlength=total * sessions).reshape(total, sessions)

    @cached_property
    def counts(self) -> np.ndarray:
        """(K,) the rows in `sums`."""
        return self.presence.sum(1)

    @cached_property
    def sizes(self) -> np.ndarray:
        """(K,) the rows that those stand for."""
        return self.anchors.sizes + self.total_of(self.rows.weights)

    @cached_property
    def cohesion(self) -> np.ndarray:
        """(K,) the mean cosine between two rows of a category, (‖sum‖² - n) / (n (n - 1)).

        It is shrunk toward the median category's, with the weight of half a row.
        """
        counts = self.counts
        measured = (np.vecdot(self.sums, self.sums) - counts) / np.maximum(counts * (counts - 1), 1)
        measured = measured.clip(0.01, 1)
        usual = np.median(measured[counts >= min(3, counts.max())])
        weights = np.maximum(counts - 1, 0)
        return (weights * measured + 0.5 * usual) / (weights + 0.5)

    def total_of(self, values: np.ndarray) -> np.ndarray:
        """(K,) the sum of the (m,) values over each category's free rows."""
        return np.bincount(self.categories + 1, values, len(self) + 1)[1:]

    @cached_property
    def contenders(self) -> Contenders:
        return self.contenders_with(self.categories)

    @cached_property
    def main_rivals(self) -> np.ndarray:
        """(K,) the next choice of most of each category's rows."""
        total = len(self)
        votes = np.bincount(self.categories * total + self.contenders.rivals, minlength=total**2)
        return votes.reshape(total, total).argmax(1)

    def contenders_with(self, given: np.ndarray) -> Contenders:
        """For (m,) categories. Where one is -1, the rival is the likeliest of all, and leads by far."""
        norms = np.linalg.norm(self.sums, axis=1)
        directions = l2_normalise(self.sums)
        log_priors = self._log_priors()

        def of_block(block: slice) -> Contenders:
            cosines = self.rows.projected[block] @ directions.T
            (members,) = np.nonzero(self.categories[block] >= 0)
            holders = self.categories[block][members]
            # cos(x, s - x) = (x·s - 1) / √(‖s‖² - 2 x·s + 1)
            products = cosines[members, holders] * norms[holders]
            rests = np.sqrt(np.maximum(np.square(norms[holders]) - 2 * products + 1, 1e-3))
            cosines[members, holders] = (products - 1) / rests

            logits = log_priors[self.rows.sessions[block]]
            logits += np.float32(self.inverse_temperature) * cosines
            each, compared = np.arange(len(logits)), given[block]
            (with_one,) = np.nonzero(compared >= 0)
            given_logits = np.where(compared >= 0, logits[each, compared], 2 * _NEVER)
            logits[with_one, compared[with_one]] = 2 * _NEVER
            rivals = logits.argmax(1)
            return Contenders(
                cosines[each, compared], rivals, cosines[each, rivals], logits[each, rivals] - given_logits
            )

        parts = parallel_map(of_block, parallel_blocks(len(given)))
        return Contenders(*map(np.concatenate, zip(*parts, strict=True)))

    def _log_priors(self) -> np.ndarray:
        """(T, K). Each rate is smoothed by one row, toward that of all categories."""
        cohorts, is_alive = self.anchors.cohorts, self.counts > 0
        sessions = self.presence.shape[1]
        members = np.bincount(cohorts, is_alive, sessions)
        rows = group_sums(self.presence.astype(np.float64), cohorts, sessions).T  # (session, cohort)
        rates = (rows + 1) / (members + is_alive.sum() / np.maximum(rows.sum(1, keepdims=True), 1))
        usual_sizes = (np.bincount(cohorts, self.sizes, sessions) + 1) / np.maximum(members, 1)
        log_priors = np.log(rates[:, cohorts]) + _SIZE_POWER * np.log((self.sizes + 1) / usual_sizes[cohorts])
        return np.where(is_alive, log_priors, _NEVER).astype(np.float32)
