from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fac.compute.arrays import Array, namespace, slices, to_numpy
from fac.compute.partitions import renumbered, rows_by_group
from fac.compute.vectors import l2_normalise, softmax
from fac.core.settings import NonNegative, Positive
from fac.core.types import State
from fac.methods.memory.gaussians import GaussianMemory, Gaussians
from fac.methods.protocols import Beliefs, Classifier, Context
from fac.methods.whitening.projection import Projection, Prototypes, whitening

# What is assumed until labels say otherwise, and how many labelled rows that assumption is worth.
_USUAL_SHARPNESS, _USUAL_SHORTFALL, _ASSUMED_ROWS = 25.0, 0.25, 30
_UNFAMILIAR_SHARE = 0.03  # of the labelled rows
_FOLDS, _ENOUGH_HELD_OUT, _TELLING_MISTAKES = 5, 400, 3
_MOST_CALIBRATED, _MOST_HELD_OUT, _CATEGORIES_AT_ONCE = 100_000, 4096, 64


@dataclass(frozen=True, kw_only=True)
class SubspaceHead:
    """The cosine to each category's whitened mean, widened along the directions in which that category varies.

    score² = cos² + width · zᵀFᵀ(FFᵀ + ridge)⁻¹Fz, for a unit row z and the category's scatter FᵀF.
    It is closed-form: only the scale of its confidence is fitted.
    """

    shrinkage: Positive = 0.1
    width: NonNegative = 0.3  # 0 leaves the nearest mean
    ridge: Positive = 0.6
    prior: NonNegative = 0.01  # the weight of the logarithm of a category's size
    most_sharpness: Positive = 35.0

    def fit(
        self,
        previous: State,
        gaussians: Gaussians,
        features: np.ndarray,
        categories: np.ndarray,
        labelled: np.ndarray,
        context: Context,
    ) -> State:
        assumed = {"sharpness": _USUAL_SHARPNESS, "shortfall": _USUAL_SHORTFALL, "rows": _ASSUMED_ROWS}
        state = dict(previous) or {name: np.array(value) for name, value in assumed.items()}
        state |= self._calibration(state, features, np.where(labelled, categories, -1), context)
        return {**state, **self._purity(state, gaussians, features, categories, labelled)}

    def classifier(self, state: State, gaussians: Gaussians) -> Classifier:
        scorer, purity = _Scorer(self, gaussians), np.where(state["labelled"], np.float32(1), state["purity"])

        def beliefs(rows: np.ndarray, learnt: np.ndarray | None) -> Beliefs:
            scores, cosines = scorer.scores(rows, learnt)
            unfamiliar = scorer.shortfall(cosines, scores.argmax(1)) > state["shortfall"]
            return Beliefs(softmax(float(state["sharpness"]) * scores), purity, unfamiliar)

        return beliefs

    def revise(self, state: State, origins: np.ndarray, named: np.ndarray) -> State:
        return {**state, "purity": state["purity"][origins], "labelled": named}

    def _calibration(self, state: State, rows: np.ndarray, classes: np.ndarray, context: Context) -> State:
        """The sharpness under which held-out labelled rows are likeliest, and the shortfall that few of them pass."""
        sharpnesses = np.geomspace(self.most_sharpness / 8, self.most_sharpness, 24, dtype=np.float32)
        losses, shortfalls, mistakes = np.zeros(len(sharpnesses)), list[float](), 0
        used = np.flatnonzero(classes >= 0)
        used = used if len(used) <= _MOST_CALIBRATED else context.random().choice(used, _MOST_CALIBRATED, replace=False)
        rows, classes, arrays = rows[used], renumbered(classes[used]), context.engine.backend
        for held in _folds(classes, context.random()):
            rest = np.delete(rows, held, 0), np.delete(classes, held)
            scorer = _Scorer(self, GaussianMemory().update(None, *rest, arrays))
            scores, cosines = scorer.scores(rows[held], None)
            shortfalls.extend(scorer.shortfall(cosines, scores.argmax(1)))
            own = np.arange(len(held)), classes[held]
            mistakes += int((scores.argmax(1) != classes[held]).sum())
            losses -= [np.log(softmax(sharpness * scores)[own]).sum() for sharpness in sharpnesses]
        if not shortfalls:
            return {}
        best = len(losses) - 1 - losses[::-1].argmin()
        # Only mistakes tell how sharp to be, and rows that the backbone was tuned on make almost none.
        trust = mistakes / (mistakes + _TELLING_MISTAKES)
        sharpness = trust * sharpnesses[best] + (1 - trust) * state["sharpness"]
        measured = {"sharpness": sharpness, "shortfall": np.quantile(shortfalls, 1 - _UNFAMILIAR_SHARE)}
        share = len(shortfalls) / (len(shortfalls) + state["rows"])
        blended = {name: np.array(share * value + (1 - share) * state[name]) for name, value in measured.items()}
        return {**blended, "rows": np.array(state["rows"] + len(shortfalls))}

    def _purity(
        self, state: State, gaussians: Gaussians, rows: np.ndarray, categories: np.ndarray, labelled: np.ndarray
    ) -> State:
        """How surely each category's rows belong to it. One whose rows could be elsewhere is likely a mixture."""
        total, scorer, sureness = len(gaussians.counts), _Scorer(self, gaussians), np.ones(len(rows))
        guessed = np.flatnonzero(~labelled)
        for part in (guessed[own] for own in slices(len(guessed))):
            chances = softmax(float(state["sharpness"]) * scorer.scores(rows[part], categories[part])[0])
            sureness[part] = chances[np.arange(len(part)), categories[part]]
        purity, has_label = np.zeros(total, np.float32), np.bincount(categories[labelled], minlength=total) > 0
        if "purity" in state:
            purity[: len(state["purity"])] = state["purity"]
            has_label[: len(state["labelled"])] |= state["labelled"]
        purity += np.bincount(categories, sureness - purity[categories], total) / gaussians.counts
        return {"purity": purity, "labelled": has_label}


def _folds(classes: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Row numbers to hold out in turn, until there have been enough. Every class keeps a row."""
    if len(groups := rows_by_group(classes)) < 2:
        return
    dealt = np.concatenate([random.permutation(group)[: len(group) * (len(group) > 1)] for group in groups.values()])
    for fold in range(min(_FOLDS, len(dealt))):
        yield random.permutation(dealt[fold::_FOLDS])[:_MOST_HELD_OUT]
        if (fold + 1) * len(dealt) >= _FOLDS * _ENOUGH_HELD_OUT:
            return


class _Scorer:
    def __init__(self, head: SubspaceHead, gaussians: Gaussians) -> None:
        self._head, self._gaussians = head, gaussians
        if gaussians.derived.get("shrinkage") != head.shrinkage:
            # A lone category has no direction from its own mean.
            centre = gaussians.centre * (len(gaussians.counts) > 1)
            view = Projection(centre, whitening(gaussians, head.shrinkage, 0.5), gaussians.backend)
            gaussians.derived.update(shrinkage=head.shrinkage, view=view, known=Prototypes.of(gaussians, view), last=[])
        self._view, self._known, self._put = (
            gaussians.derived["view"],
            gaussians.derived["known"],
            gaussians.backend.put,
        )
        self._directions = self._put(self._known.directions)
        self._last: list[np.ndarray] = gaussians.derived["last"]

    def scores(self, rows: np.ndarray, learnt: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the cosines to the means. Rows that were learnt from are judged by the means without them."""
        if learnt is not None:
            scores = cosines = self._cosines_without(rows, learnt)
        else:
            seen = l2_normalise(self._view.shift(rows))
            scores = cosines = to_numpy(seen @ self._directions.T)
            if self._head.width:
                squares = cosines * np.abs(cosines) + self._head.width * self._spread(seen)
                scores = np.sign(squares) * np.sqrt(np.abs(squares))
        return scores + self._head.prior * np.log(self._known.counts, dtype=np.float32), cosines

    def _cosines_without(self, rows: np.ndarray, learnt: np.ndarray) -> np.ndarray:
        """The last answer is kept, since a session's rows are judged right after the fit has scored them."""
        if self._last and all(map(np.array_equal, self._last, (learnt, rows))):
            return self._last[2]
        known, shifted = self._known, self._view.shift(rows)
        cosines = to_numpy((seen := l2_normalise(shifted)) @ self._directions.T)
        own = np.flatnonzero((learnt >= 0) & (known.counts[learnt] > 1))
        lengths = to_numpy(namespace(seen).linalg.vecdot(shifted, seen))[own].astype(np.float64)
        sums = (np.linalg.norm(known.means, axis=1) * known.counts)[learnt[own]]
        along = sums * cosines[own, learnt[own]]
        left = np.sqrt(np.maximum(np.square(sums) - 2 * along * lengths + np.square(lengths), 1e-24))
        cosines[own, learnt[own]] = np.clip((along - lengths) / left, -1, 1)
        self._last[:] = learnt, rows, cosines
        return cosines

    def _spread(self, seen: Array) -> np.ndarray:
        parts = (
            (seen @ part.reshape(-1, part.shape[2]).T).reshape(len(seen), len(part), -1) for part in self._subspaces
        )
        return np.hstack([to_numpy(namespace(seen).linalg.vecdot(part, part)) for part in parts])

    def shortfall(self, cosines: np.ndarray, categories: np.ndarray) -> np.ndarray:
        """How much further each row is from its category than members usually are."""
        return self._known.typical[categories] - cosines[np.arange(len(cosines)), categories]

    @cached_property
    def _subspaces(self) -> list[Array]:
        """(FFᵀ + ridge)^-½ F for each category, in parts of (categories, rank, d)."""
        known, parts, xp = self._known, [], namespace(self._directions)
        scales = (np.sqrt(known.counts - 1) / known.radii).astype(np.float32)
        for own in slices(len(scales), _CATEGORIES_AT_ONCE):
            factors = self._put(self._gaussians.factors[own] * scales[own, None, None])
            factors = self._view.stretch(factors.reshape(-1, factors.shape[2])).reshape(factors.shape)
            factors -= (factors @ self._directions[own, :, None]) * self._directions[own, None]
            exact = xp.asarray(factors, dtype=xp.float64)
            gram = exact @ exact.mT + self._put(self._head.ridge * np.eye(factors.shape[1]))
            parts.append(xp.asarray(xp.linalg.inv(xp.linalg.cholesky(gram)), dtype=xp.float32) @ factors)
        return parts
