"""Which name of a list fits each unnamed category. Photos are known by hash, so this follows merges and runs.

A category's logit for a name is the mean over its photos. The best name's lead is its logit less that of the best
general word, such as "bird" or "car". The name fits if that lead is clear, and not far below the other categories'.
"""

from dataclasses import dataclass

import numpy as np

from fac.compute.partitions import group_means
from fac.compute.vectors import softmax
from fac.runs.concluded.assignments import Assignments
from fac.store.root import Store

_OFFERED = 5  # names for a category
# Chosen on other species of bird than those that are reported, and on camera traps, whose leads are far smaller.
_LEAST_LEAD = 0.5
_LEAST_SHARE_OF_USUAL_LEAD = 0.5


@dataclass(frozen=True)
class Suggestion:
    category: int
    names: list[str]  # the best first
    scores: list[float]  # each one's share among the names, for the category's typical photos together
    fits: bool  # whether the best is good enough to be suggested; if not, the true name may not be on the list
    images: int  # in the category


def rank_names(store: Store, assignments: Assignments) -> list[Suggestion]:
    """Rank the names for each category that has no name, is not junk, and holds a photo that has been embedded."""
    wanted = set(list_unnamed(assignments))
    if not wanted or (embeddings := store.names.embeddings()) is None:
        return []
    rows = assignments.rows_of(embeddings.hashes)
    rows = rows[~assignments.is_discarded[rows]]
    if not len(rows):
        return []
    places = {content: place for place, content in enumerate(embeddings.hashes)}
    photos = embeddings.photos[[places[content] for content in assignments.hashes[rows].astype(str).tolist()]]
    categories, of_rows = np.unique(assignments.categories[rows], return_inverse=True)
    means = embeddings.inverse_temperature * group_means(photos, of_rows)
    logits = means @ embeddings.texts.T
    leads = logits.max(1) - (means @ embeddings.general.T).max(1)
    # Those that have been named since count too, so that accepting one name changes no other.
    is_clear = leads >= _LEAST_LEAD
    fits = is_clear & (leads >= _LEAST_SHARE_OF_USUAL_LEAD * np.median(leads[is_clear] if is_clear.any() else 0))

    sizes, found = np.bincount(assignments.categories).tolist(), []
    for place, category in enumerate(categories.tolist()):
        if category in wanted:
            shares = softmax(logits[place])
            best = np.argsort(-shares, kind="stable")[:_OFFERED].tolist()
            names, scores = [embeddings.names[each] for each in best], [round(float(shares[each]), 4) for each in best]
            found.append(Suggestion(category, names, scores, bool(fits[place]), sizes[category]))
    return found


def suggested_names(store: Store, assignments: Assignments) -> dict[int, str]:
    """Return the best name by category, where one fits."""
    return {each.category: each.names[0] for each in rank_names(store, assignments) if each.fits}


def list_unnamed(assignments: Assignments) -> list[int]:
    return [
        category for category, label in assignments.labels.items() if not label and category not in assignments.junk
    ]
