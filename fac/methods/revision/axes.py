"""Principal axes, by a few rounds of iteration. Rough ones serve, and exact ones would take too long."""

import numpy as np

from fac.compute.blocks import map_blocks
from fac.compute.partitions import group_sums
from fac.compute.vectors import l2_normalise

_POWER_ITERATIONS = 5


def first_axes(
    offsets: np.ndarray, groups: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The (count, d) first axis of each group's (n, d) offsets, and (n,) each one's length along its group's."""
    along = random.standard_normal(len(offsets), np.float32)
    for _ in range(_POWER_ITERATIONS):
        axes = l2_normalise(group_sums(offsets, groups, count, along))
        along = _lengths_along(offsets, axes, groups)
    return axes, along


def _lengths_along(offsets: np.ndarray, axes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return map_blocks(lambda block: np.vecdot(offsets[block], axes[groups[block]]), len(offsets))


def principal_axes(offsets: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The first (count, d) axes of (n, d) offsets, and the (count,) mean squares along them; or as many as there are.

    By subspace iteration (Halko, Martinsson and Tropp, 2011).
    """
    basis = random.standard_normal((offsets.shape[1], count + count // 2), np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis, _ = np.linalg.qr(offsets.T @ (offsets @ basis))
    _, singular_values, rotation = np.linalg.svd(offsets @ basis, full_matrices=False)
    return rotation[:count] @ basis.T, np.square(singular_values[:count]) / len(offsets)
