"""Improving a mixture by turns: propose clusters, let the rows choose, and dissolve what is not worth keeping."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

import numpy as np

from fac.compute.engines import Engine
from fac.methods.revision.mixture import Mixture
from fac.methods.revision.proposals import misfits, with_halves, with_labels_followed, with_pieces

# These were chosen on training rows.
_ROUNDS_AFTER_PROPOSAL, _LAST_ROUNDS = 3, 4  # of EM
_MOST_PRUNINGS = 12
_LUMP = 2  # times the usual size of a class, above which a new cluster is tried in pieces
_SHARE_AT_ONCE, _FEWEST_AT_ONCE = 0.6, 8  # of the doubtful categories; the others are judged again without those
_LOYALTY = 0.7  # in log-odds: how much less an earlier category needs to stay than a new one to be founded
_RELUCTANCE = 1.5  # and how much more a new one needs if all of its rows are earlier ones, which are tried many times


@dataclass(frozen=True)
class Search:
    """``judge`` gives the (K,) log-odds that each category is worth keeping, less the bar for a new one."""

    judge: Callable[[Mixture], np.ndarray]
    min_size: int
    steadiness: float
    engine: Engine
    random: np.random.Generator

    def gathered(self, mixture: Mixture, usual_size: float) -> Mixture:
        """With the classes that the rows which fit nothing, and those of outsize new clusters, turn out to hold."""
        is_lump = _is_new(mixture) & (mixture.sizes > _LUMP * usual_size)
        chosen = misfits(mixture) | is_lump[mixture.categories]
        if chosen.sum() >= self.min_size:
            mixture = with_pieces(mixture, chosen, self.engine, self.random)
        return self._pruned(mixture.stepped(_ROUNDS_AFTER_PROPOSAL))

    def divided(self, mixture: Mixture) -> Mixture:
        """With the categories that the batch has added to, and that turn out to be two, divided."""
        free_counts = mixture.total_of(np.ones(len(mixture.categories)))
        has_rows_enough = (free_counts >= self.min_size) & (mixture.counts >= 2 * self.min_size)
        mixture = with_halves(mixture, has_rows_enough & (mixture.presence[:, -1] > 0), self.random)
        return self._pruned(mixture.stepped(_ROUNDS_AFTER_PROPOSAL))

    def exchanged(self, mixture: Mixture) -> Mixture:
        """As many new categories as before, but perhaps others: each is halved, and the least worthy of all then go.

        So a cluster of two classes is divided where another class was in two. If the count cannot be kept, nothing is.
        """
        count = _is_new(mixture).sum()
        is_halved = _is_new(mixture) & (mixture.counts >= 2 * self.min_size)
        trial = with_halves(mixture, is_halved, self.random).stepped(_ROUNDS_AFTER_PROPOSAL)
        while (surplus := _is_new(trial).sum() - count) > 0:
            (new,) = np.nonzero(_is_new(trial))
            log_odds = np.where(self._is_too_small(trial), -np.inf, self.judge(trial))
            least_worthy = new[np.argsort(log_odds[new])[: ceil(_SHARE_AT_ONCE * surplus)]]
            trial = trial.without(_one_of_each_pair(trial, least_worthy, np.zeros(len(trial), bool)))
        trial = self.settled(trial)
        return trial if _is_new(trial).sum() == count else mixture

    def settled(self, mixture: Mixture) -> Mixture:
        """Each earlier id goes to the cluster with most of its rows, and a row goes home unless it is clearly wrong."""
        mixture = _with_ids_kept(mixture.stepped(_LAST_ROUNDS))
        homes, categories = mixture.rows.homes, mixture.categories
        has_a_home = (homes >= 0) & (mixture.counts[homes] > 0)
        would_move = has_a_home & mixture.anchors.is_old[categories] & (categories != homes)
        if would_move.any():
            goes_home = would_move & (mixture.contenders_with(homes).leads < self.steadiness)
            mixture = mixture.with_categories(np.where(goes_home, homes, categories))
        is_small = self._is_too_small(mixture) & ~mixture.anchors.is_old
        return mixture.without(is_small) if is_small.any() else mixture

    def _pruned(self, mixture: Mixture) -> Mixture:
        for pruning in range(_MOST_PRUNINGS):
            if pruning < _ROUNDS_AFTER_PROPOSAL:
                mixture = with_labels_followed(mixture)
            is_dissolved = self._to_dissolve(mixture)
            if not is_dissolved.any():
                break
            mixture = mixture.without(is_dissolved)
        return mixture

    def _to_dissolve(self, mixture: Mixture) -> np.ndarray:
        """(K,) the least worthy categories."""
        is_old, in_batch = mixture.anchors.is_old, mixture.presence[:, -1] > 0
        rivals = mixture.main_rivals
        is_dissolved = self._is_too_small(mixture) & ~is_old
        has_a_rival = (rivals != np.arange(len(mixture))) & (mixture.counts[rivals] > 0)
        # Without new rows on either side there is no new evidence.
        is_judged = _is_unanchored(mixture) & ~is_dissolved & has_a_rival & (in_batch | in_batch[rivals])
        if not is_judged.any():
            return is_dissolved

        share_earlier = 1 - mixture.presence[:, -1] / np.maximum(mixture.counts, 1)
        log_odds = self.judge(mixture) + np.where(is_old, _LOYALTY, -_RELUCTANCE * share_earlier)
        (doubtful,) = np.nonzero(is_judged & (log_odds < 0))
        allowed = max(int(_SHARE_AT_ONCE * len(doubtful)), _FEWEST_AT_ONCE)
        return _one_of_each_pair(mixture, doubtful[np.argsort(log_odds[doubtful])[:allowed]], is_dissolved)

    def _is_too_small(self, mixture: Mixture) -> np.ndarray:
        """(K,) A category is not founded on earlier rows alone either. The largest is never too small."""
        is_small = _is_unanchored(mixture) & ((mixture.counts < self.min_size) | (mixture.presence[:, -1] == 0))
        is_small[mixture.counts.argmax()] = False
        return is_small


def _is_unanchored(mixture: Mixture) -> np.ndarray:
    """(K,) the categories that have rows, all of which may move."""
    return (mixture.counts > 0) & (mixture.anchors.counts == 0)


def _is_new(mixture: Mixture) -> np.ndarray:
    """(K,) the categories that this session has found."""
    return _is_unanchored(mixture) & ~mixture.anchors.is_old


def _one_of_each_pair(mixture: Mixture, doubtful: np.ndarray, is_dissolved: np.ndarray) -> np.ndarray:
    """(K,) ``is_dissolved``, and the ``doubtful`` in turn. Of two rivals only one goes, and a new one before an old."""
    is_dissolved, is_spared = is_dissolved.copy(), np.zeros(len(mixture), bool)
    is_old, is_new = mixture.anchors.is_old, _is_new(mixture)
    for category in doubtful.tolist():
        rival = int(mixture.main_rivals[category])
        if is_old[category] and is_new[rival]:
            category, rival = rival, category
        if not is_spared[category] and not is_dissolved[rival]:
            is_dissolved[category] = is_spared[rival] = True
    return is_dissolved


def _with_ids_kept(mixture: Mixture) -> Mixture:
    """The unanchored clusters renumbered, greedily, so that each earlier category is the one with most of its rows."""
    homes, total = mixture.rows.homes, len(mixture)
    is_free = mixture.anchors.counts == 0
    is_counted = (homes >= 0) & is_free[homes] & is_free[mixture.categories]
    pairs, overlaps = np.unique((homes * total + mixture.categories)[is_counted], return_counts=True)

    # A cluster that no earlier category claims is new, even where it has taken over an earlier position.
    numbers = np.arange(total) + total * (is_free & mixture.anchors.is_old)
    claimed: dict[int, int] = {}
    claimants: set[int] = set()
    for pair in pairs[np.argsort(-overlaps, kind="stable")].tolist():
        home, cluster = divmod(pair, total)
        if cluster not in claimed and home not in claimants:
            claimed[cluster] = home
            claimants.add(home)
    numbers[list(claimed)] = list(claimed.values())
    return mixture.with_categories(numbers[mixture.categories])
