"""`Learner` behind scikit-learn's interface."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from fac.core.errors import FacError
from fac.core.types import StrPath
from fac.estimator.learner import Learner
from fac.methods.presets import DEFAULT_METHOD


# Each is both the error that scikit-learn's tools expect and the one that fac's callers do.
class _InputError(FacError, ValueError): ...


class _NotFittedError(FacError, NotFittedError): ...


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except _NotFittedError:
        raise
    except FacError as error:
        raise _InputError(str(error)) from error


class DiscoveryClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that finds new classes. Its parameters are those of `Learner`, and count from `fit`."""

    def __init__(
        self,
        method: str = DEFAULT_METHOD,
        *,
        seed: int = 0,
        settings: Mapping[str, object] | None = None,
        device: str = "auto",
    ) -> None:
        self.method = method
        self.seed = seed
        self.settings = settings
        self.device = device

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_learner")

    @property
    def learner_(self) -> Learner:
        """The `Learner` that has been fitted. It gives the confidence and status, and can be saved."""
        if not self.__sklearn_is_fitted__():
            raise _NotFittedError("nothing has been learnt yet; call fit() first")
        return self._learner

    @property
    def classes_(self) -> np.ndarray:
        """The distinct values of `Learner.labels`, sorted."""
        return np.unique(self.learner_.labels)

    @property
    def n_features_in_(self) -> int:
        """The number of feature columns."""
        return self.learner_.width

    @_as_value_errors()
    def fit(self, X: ArrayLike, y: ArrayLike | None = None, **options: Any) -> Self:
        """Start afresh with a first session. The ``options`` are those of `Learner.learn`."""
        learner = Learner(**self.get_params())
        learner.learn(X, y, **options)
        self._learner = learner
        return self

    @_as_value_errors()
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike | None = None, classes: ArrayLike | None = None, **options: Any
    ) -> Self:
        """Learn the next session. ``classes`` is not needed, since any session may bring more."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, **options)
        self.learner_.learn(X, y, **options)
        return self

    @_as_value_errors()
    def predict(self, X: ArrayLike) -> np.ndarray:
        """Give each row one of ``classes_``."""
        return self.learner_.labels[self.learner_.predict(X).categories]

    @_as_value_errors()
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Give each row a probability for each of ``classes_``, as `Learner.predict_proba` does."""
        return self.learner_.predict_proba(X)

    @_as_value_errors()
    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy, as `Learner.score` does."""
        return self.learner_.score(X, y, sample_weight)

    @classmethod
    def load(cls, path: StrPath, *, device: str = "auto") -> Self:
        """Read a file that `Learner.save` wrote."""
        learner = Learner.load(path, device=device)
        classifier = cls(learner.method, seed=learner.seed, settings=learner.settings, device=device)
        classifier._learner = learner
        return classifier
