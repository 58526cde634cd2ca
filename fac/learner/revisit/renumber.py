"""Giving the categories that were concluded anew the numbers that they had before."""

from typing import NamedTuple

import numpy as np

# A category continues an earlier one only if it has this share of that one's images.
_LEAST_INHERITED = 1 / 3


class Numbering(NamedTuple):
    ids: np.ndarray  # (K,) of each category
    merges: np.ndarray  # (j, 2) an earlier id that is no more, and the id of the category with most of its images


def renumber(fixed: np.ndarray, order: np.ndarray, before: np.ndarray, after: np.ndarray, issued: int) -> Numbering:
    """The largest overlaps between earlier and present categories are matched first.

    Parameters
    ----------
    fixed : (K,) the id of each category that a label or a person has tied to one, and otherwise -1
    order : (K,) the categories, in the order in which those that need one are to get a new id
    before, after : for each earlier image, its id then and its category now
    issued : the first id that has never been used
    """
    ids, total = fixed.copy(), len(fixed)
    codes, overlaps = np.unique(before * total + after, return_counts=True)
    sizes, taken = np.bincount(before), set(fixed.tolist())
    successors: dict[int, int] = {}
    for pair in np.argsort(-overlaps, kind="stable").tolist():
        earlier, category = divmod(int(codes[pair]), total)
        successors.setdefault(earlier, category)
        if earlier not in taken and ids[category] < 0 and overlaps[pair] >= _LEAST_INHERITED * sizes[earlier]:
            ids[category] = earlier
            taken.add(earlier)
    new = order[ids[order] < 0]
    ids[new] = issued + np.arange(len(new))
    merges = [(earlier, ids[successor]) for earlier, successor in sorted(successors.items()) if earlier not in taken]
    return Numbering(ids, np.array(merges, np.int64).reshape(-1, 2))
