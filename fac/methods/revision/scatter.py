"""What to take out of the pooled scatter before whitening by it, so that an earlier mistake does not hide itself.

A category of two classes varies greatly in the very direction that parts them, and whitening would shrink that away.
"""

import numpy as np

from fac.compute.partitions import group_means, group_sums
from fac.compute.thin import Matrix, scatter_of
from fac.methods.memory.gaussians import Gaussians
from fac.methods.revision.axes import first_axes
from fac.methods.revision.pool import Pool

# Set by hand. A direction is one category's alone at so many times the others' variance along it, and this share of
# their variance in all directions.
_LONE, _LARGE = 10, 0.4


def scatter_owed_to(rows: Pool, gaussians: Gaussians) -> Matrix:
    """(d, d) what the pooled scatter loses with these rows: Σ δᵀδ + (Σ δ)ᵀ(Σ δ) / rows left, in each category.

    δ is a row's offset from its category's mean.
    """
    offsets = rows.features - gaussians.means[rows.categories]
    holders, groups, counts = np.unique(rows.categories, return_inverse=True, return_counts=True)
    left = np.maximum(gaussians.counts[holders] - counts, 1).astype(np.float32)
    lost = np.vstack([offsets, group_sums(offsets, groups, len(holders)) / np.sqrt(left)[:, None]])
    return scatter_of(lost)


def lone_scatter(rows: Pool, scatter: Matrix, degrees_of_freedom: int) -> Matrix:
    """(d, d) the part of the pooled scatter that is one category's alone, along its first axis.

    The rows' categories are numbered without gaps.
    """
    categories, counts = rows.categories, np.bincount(rows.categories)
    offsets = group_means(rows.features, categories)[categories]
    np.subtract(rows.features, offsets, out=offsets)
    axes, along = first_axes(offsets, categories, len(counts), np.random.default_rng(0))

    sizes = np.bincount(categories, rows.weights)
    mapped = axes @ scatter
    own, in_all = np.bincount(categories, rows.weights * np.square(along)), np.vecdot(mapped, axes)
    usual = np.maximum(in_all - own, 0) / np.maximum(degrees_of_freedom - sizes, 1)
    usual_in_all_directions = np.median(np.bincount(categories, np.vecdot(offsets, offsets)) / counts)
    is_lone = own / sizes > np.maximum(_LONE * usual, _LARGE * usual_in_all_directions)
    is_lone &= degrees_of_freedom > 1.5 * sizes  # there are others to compare with

    # Labelled rows that vary so among themselves show that it is no matter of class.
    fixed = rows.weights * rows.is_fixed
    fixed_means = np.bincount(categories, fixed * along) / np.maximum(np.bincount(categories, fixed), 1)
    is_lone &= np.bincount(categories, fixed * np.square(along - fixed_means[categories])) < own / 4

    excess = np.maximum(np.minimum(own, in_all) - usual * sizes, 0)
    # Along S a rather than the axis a itself, or what is left could have a negative variance.
    lone = ((np.sqrt(excess) / np.maximum(in_all, 1e-30))[:, None] * mapped)[is_lone].astype(np.float32)
    return scatter_of(lone)
