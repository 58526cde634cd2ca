"""Telling new classes from known ones, cluster by cluster: many rows together are surer than any one."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from fac.core.settings import Count, NonNegative, Positive
from fac.core.types import State
from fac.methods.gaussians import Gaussians
from fac.methods.geometry import cosines_without_self, members, one_hot, softmax
from fac.methods.protocols import Propose, Split
from fac.methods.provisional import hold_rare
from fac.methods.view import Known, View, typical_cosine

# Log-odds for each sign that a cluster is new. docs/default-method.md says how they were set.
_GAIN, _NOVELTY, _EXCESS, _BULK, _BASE = 25.0, 59.0, 2.7, -2.5, -5.2


@dataclass(frozen=True, kw_only=True)
class EvidenceSplitter:
    """Cluster the session, keep the clusters that are new, and let each row choose between those and the known."""

    caution: Annotated[float, msgspec.Meta(ge=-100, le=100)] = 0.0  # log-odds against a cluster being new
    sharpness: Positive = 30.0  # of the cosines
    conformity: NonNegative = 1.0  # how strongly a session of mostly new classes draws each row toward them
    passes: Count = 2
    min_size: Count = 5  # rows that a new category needs
    rare: bool = True  # keep provisional statistics of classes too small to announce
    rare_size: Count = 7  # rows at which such a class is announced
    rare_margin: NonNegative = 0.05  # of the cosine, by which its rows must fit it better than any category

    def split(
        self, state: State, rows: np.ndarray, gaussians: Gaussians, view: View, propose: Propose, k: int | None
    ) -> Split:
        session = _Session(self, view(rows), Known.of(gaussians, view))
        candidates, clusters, novelty = np.ones(len(rows), bool), np.full(len(rows), -1), None
        for _ in range(self.passes):
            if k == 0 or candidates.sum() < self.min_size:
                break
            clusters = np.full(len(rows), -1)
            clusters[candidates] = propose(session.rows[candidates], None)
            clusters = session.thin(clusters)
            gains = session.gains(clusters)
            novelty = float(gains.mean()) if novelty is None else novelty
            is_new = session.evidence(clusters, gains, novelty) > self.caution
            clusters = session.settle(_kept(clusters, is_new & (_sizes(clusters) >= self.min_size)))
            clusters = _kept(clusters, _sizes(clusters) >= self.min_size)
            candidates = clusters >= 0
        if k:
            # The count is the user's word, so the least familiar rows make up any lack.
            if candidates.sum() < (needed := k * self.min_size):
                candidates[np.argsort(-session.shortfall)[:needed]] = True
            clusters[candidates] = propose(session.rows[candidates], k)
        categories = np.where(clusters >= 0, len(gaussians.counts) + clusters, session.likeliest)
        if k is not None or not self.rare:
            return Split(categories, state, {})
        return hold_rare(state, rows, view, session.known, categories, margin=self.rare_margin, size=self.rare_size)


class _Session:
    """Rows against the known categories. In ``clusters``, -1 stands for whichever of those is likeliest."""

    def __init__(self, settings: EvidenceSplitter, rows: np.ndarray, known: Known) -> None:
        self.rows, self.known, self._settings = rows, known, settings
        cosines = rows @ known.directions.T
        logits = settings.sharpness * cosines + np.log(known.counts / known.counts.sum()).astype(np.float32)
        self.likeliest = logits.argmax(1)
        self._cosine = cosines[np.arange(len(rows)), self.likeliest]
        self.shortfall = known.typical[self.likeliest] - self._cosine
        self._known_logit = _log_sum_exp(logits)

    def thin(self, clusters: np.ndarray) -> np.ndarray:
        """Take out of the clusters the rows that are almost surely of known categories."""
        return _without(clusters, self._compete(clusters, 0)[1] >= 0.97)

    def settle(self, clusters: np.ndarray) -> np.ndarray:
        """Let each row stay in its cluster or return to the known categories; one outside may join any cluster."""
        chosen, returning = self._compete(clusters, self._settings.conformity)
        return _without(chosen, returning >= 0.5)

    def gains(self, clusters: np.ndarray) -> np.ndarray:
        """How much better each row fits the rest of its cluster than as many rows of its likeliest category."""
        gains, known = np.zeros(len(clusters), np.float32), self.known
        for cluster, group in members(clusters).items():
            if cluster >= 0:
                own = cosines_without_self(self.rows[group], np.ones((len(group), 1), np.float32))[:, 0]
                rivals = self.likeliest[group]
                handicap = typical_cosine(known.cohesion[rivals], max(len(group) - 1, 1)) / known.typical[rivals]
                gains[group] = own - handicap * self._cosine[group]
        return gains

    def evidence(self, clusters: np.ndarray, gains: np.ndarray, novelty: float) -> np.ndarray:
        """The log-odds that each cluster is a new class, given the session's mean gain, its ``novelty``."""
        counts, odds = self.known.counts, []
        for cluster, group in members(clusters).items():
            if cluster >= 0:
                rival = np.bincount(self.likeliest[group]).argmax()
                # New rows swell the share of the category that they are mistaken for.
                excess = np.log(len(group) / len(clusters) * counts.sum() / counts[rival])
                # A category known from few rows loses to any large cluster, even one of its own class.
                bulk = max(np.log(len(group) / np.median(counts)) - 0.6, 0)
                odds.append(_GAIN * gains[group].mean() + _EXCESS * min(excess, 2) + _BULK * bulk)
        return np.array(odds) + _NOVELTY * np.clip(novelty, 0, 0.1) + _BASE

    def _compete(self, clusters: np.ndarray, conformity: float) -> tuple[np.ndarray, np.ndarray]:
        """By EM: each row's cluster, its own or else the likeliest, and the chance that it is of a known category."""
        if (count := clusters.max() + 1) == 0:
            return clusters, np.ones(len(clusters))
        shares, returning = one_hot(clusters, count), np.full(len(clusters), 0.5)
        for _ in range(4):
            sizes, share = shares.sum(0) + 1e-3, np.clip(returning.mean(), 1e-3, 0.5)
            logits = self._settings.sharpness * cosines_without_self(self.rows, shares) + np.log(sizes / sizes.sum())
            chosen = np.where(clusters >= 0, clusters, logits.argmax(1))
            odds = self._known_logit - _log_sum_exp(logits) + conformity * np.log(share / (1 - share))
            returning = (1 + np.tanh(odds / 2)) / 2
            shares = one_hot(chosen, count) * (1 - returning[:, None]).astype(np.float32)
        return chosen, returning


def _sizes(clusters: np.ndarray) -> np.ndarray:
    return np.bincount(clusters + 1)[1:]


def _kept(clusters: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The clusters to keep, numbered from 0, and -1 for all other rows."""
    return np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)[clusters]


def _without(clusters: np.ndarray, leaving: np.ndarray) -> np.ndarray:
    rest = np.where(leaving, -1, clusters)
    return _kept(rest, _sizes(rest) > 0)


def _log_sum_exp(logits: np.ndarray) -> np.ndarray:
    return logits.max(1) - np.log(softmax(logits).max(1))
