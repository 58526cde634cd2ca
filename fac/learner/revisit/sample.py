"""Choosing the earlier images that a small batch of a large collection is sorted beside.

Sorting them all again takes as long as there are images. So that is done only each time that the collection has
grown by a set share, and on average a batch then costs a fixed multiple of its own size.
"""

from math import floor, log
from typing import NamedTuple

import numpy as np

from fac.learner.classification import assign
from fac.learner.collection import Collection
from fac.learner.session import Session
from fac.methods.mixture.observations import Observations
from fac.methods.mixture.reviser import Recognised

FEWEST_EARLIER = 5000  # images; fewer are all sorted again in a second or two
_LARGEST_BATCH = 0.05  # as a share of the earlier images
# A category gives so many rows, and so many more for each image of the batch that the classifier puts into it.
_ROWS_A_CATEGORY, _ROWS_AN_IMAGE = 10, 2
_MOST_RECENT, _MOST_UNFAMILIAR = 1000, 500  # earlier rows that may leave for a new category
# These bound the files that are read. The older sessions are spread evenly over the history.
_NEWEST_SESSIONS, _OLDER_SESSIONS = 8, 8


class Sample(NamedTuple):
    """Each is (N,), for the images of the collection."""

    is_fixed: np.ndarray  # it represents its category, and stays there
    is_unsure: np.ndarray  # it may leave for a new category


def is_small_batch(earlier: int, added: int, growth: float) -> bool:
    """Whether so many images can be added without a new power of 1 + ``growth`` being reached."""
    if earlier < FEWEST_EARLIER or added > min(_LARGEST_BATCH, growth) * earlier:
        return False
    return floor(log(earlier, 1 + growth)) == floor(log(earlier + added, 1 + growth))


def sample_earlier(session: Session, collection: Collection) -> Sample:
    """The ``collection`` ends with the batch."""
    sessions, bursts, categories = collection.session_of_image, collection.bursts, collection.categories
    batch = sessions[-1]
    older = np.linspace(0, max(batch - _NEWEST_SESSIONS, 0), _OLDER_SESSIONS, endpoint=False).astype(int)
    age = np.where(np.isin(sessions, older), 0, (batch - sessions - _NEWEST_SESSIONS).clip(0))
    is_earlier = (sessions < batch) & (categories >= 0)

    # A class that comes a few images at a time is found among these.
    is_guess = is_earlier & ~collection.is_supervised & (age == 0)
    is_unsure = _of_last_bursts(is_guess, bursts, _MOST_RECENT)
    is_unsure |= _of_last_bursts(is_guess & (collection.status == "unfamiliar"), bursts, _MOST_UNFAMILIAR)

    predicted = assign(session.method.head, session.model, collection.sessions[-1].read().features).categories
    quotas = _ROWS_A_CATEGORY + _ROWS_AN_IMAGE * np.bincount(predicted, minlength=categories.max() + 1)
    ranks = _ranks_in_category(bursts, categories, [is_unsure, age], session.seed.child("sample").generator())
    is_fixed = is_earlier & (ranks < np.where(is_unsure, _ROWS_A_CATEGORY, quotas[categories]))
    return Sample(is_fixed, ~np.isin(bursts, bursts[is_fixed | ~is_unsure]))


def _of_last_bursts(is_candidate: np.ndarray, bursts: np.ndarray, count: int) -> np.ndarray:
    return np.isin(bursts, np.unique(bursts[is_candidate])[-count:]) & is_candidate


def _ranks_in_category(
    bursts: np.ndarray, categories: np.ndarray, keys: list[np.ndarray], random: np.random.Generator
) -> np.ndarray:
    """(N,) by the (N,) ``keys`` in turn, and then by chance. The frames of a burst in one category share a rank."""
    _, rows, row_of_image = np.unique(
        bursts * (categories.max() + 2) + categories, return_index=True, return_inverse=True
    )
    order = np.lexsort([random.random(len(rows)), *(key[rows] for key in reversed(keys)), categories[rows]])
    in_order = categories[rows[order]]
    ranks = np.arange(len(rows)) - np.searchsorted(in_order, in_order)
    return ranks[np.argsort(order)][row_of_image]


def recognise(session: Session, observed: Observations, rows: np.ndarray, classes: np.ndarray) -> Recognised:
    """Classify the batch's ``rows`` with the head. ``classes`` has the labelled classes' ids, in ascending order."""
    assigned = assign(session.method.head, session.model, observed.features[rows])
    categories = np.where(np.isin(assigned.categories, classes), np.searchsorted(classes, assigned.categories), -1)
    known = int(np.count_nonzero(classes < session.model.issued))
    return Recognised(known, rows, categories, assigned.confidence, assigned.status == "unfamiliar")
