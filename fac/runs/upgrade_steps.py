"""Results of formats 1 and 2 do not say what review had changed before them, so that is worked out from the log."""

from dataclasses import replace

import numpy as np

from fac.core.types import Corrections
from fac.runs.impose import corrections_of, impose
from fac.runs.reading import Reading
from fac.store.runs import SessionRecord


def corrections_before(record: SessionRecord, reading: Reading) -> Corrections:
    """Those releases could fail to take a decision over, so only the categories that the result has are used."""
    placed, reviewed = reading.placed, impose(reading)
    kept = {*record.labels, *record.amendment.joins[:, 0].tolist()}
    kept -= {each for each in reviewed.parents if reviewed.labels[each] != record.labels.get(each, "")} | (
        reviewed.born.keys() - reviewed.labels.keys() - placed.labels.keys()
    )
    categories = np.where(np.isin(reviewed.categories, list(kept)), reviewed.categories, placed.categories)
    joins = {each: reviewed.successor(each) for each in reviewed.joins.keys() - placed.joins.keys() - kept}
    for category in placed.labels.keys() - kept:
        went = categories[(placed.categories == category) & (categories != category)]
        joins[category] = int(np.bincount(went).argmax()) if len(went) else min(kept)
        categories[categories == category] = joins[category]

    is_changed = categories != reviewed.categories
    reviewed.taught = np.where(np.isin(reviewed.taught, [-1, *kept]) & ~is_changed, reviewed.taught, categories)
    reviewed.categories = categories
    reviewed.joins = placed.joins | {each: target for each, target in joins.items() if target in kept}
    corrections = corrections_of(reviewed, placed)
    opened = corrections.opened[np.isin(corrections.opened, [*kept, *reviewed.joins])]
    homes = np.where(np.isin(corrections.homes, list(kept)), corrections.homes, -1)
    return replace(corrections, opened=opened, homes=homes)
