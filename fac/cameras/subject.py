"""One frame's subject: where it is, and how likely it is to be there at all."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fac.cameras.differences import differences
from fac.cameras.frames import HEIGHT, WIDTH

_QUANTILE = 0.25  # over the references. The animal is in some of them too, and there the frame's ground differs.
_OUTLINE = 0.25  # of the peak's height over the median
_NOISIEST_BURST, _NOISIEST_SITE = 0.04, 0.15  # median differences of log grey
_NEAR = 7  # pixels, across which the parts of one animal are joined


class Peaks(NamedTuple):
    """How far a frame stands out from one kind of reference, as logarithms of differences in units of the noise."""

    least: float  # at the place where it differs most from all of them
    usual: float  # ... from three quarters of them
    number: float  # the log of their number


class Comparison(NamedTuple):
    box: tuple[float, float, float, float]  # left, top, width and height, as fractions of the frame
    in_burst: Peaks | None  # None where there is no reference of that kind
    at_site: Peaks | None
    is_covered: bool  # whether most of it differs from every reference, so that nothing stands out


def compare(frame: np.ndarray, burst: np.ndarray, site: np.ndarray, rows: slice) -> Comparison:
    """Of an (h, w) frame, against (b, h, w) others of its ``burst`` and (s, h, w) of its ``site``. b + s ≥ 1.

    Only the ``rows`` are looked at.
    """
    maps, noise = differences(frame[rows], np.concatenate([burst, site])[:, rows])
    parts = slice(len(burst)), slice(len(burst), None)
    in_burst, at_site = (_peaks(maps[part]) for part in parts)
    salience = _low_quantile(maps)
    if in_burst and at_site:  # what stands still has only the site to be seen against
        salience = salience + 0.25 * maps[parts[1]].min(0)
    is_covered = noise.min() > (_NOISIEST_BURST if in_burst else _NOISIEST_SITE)
    return Comparison((0, 0, 1, 1) if is_covered else _box(salience, rows.start), in_burst, at_site, is_covered)


def _peaks(maps: np.ndarray) -> Peaks | None:
    if not len(maps):
        return None
    heights = np.clip([maps.min(0).max(), _low_quantile(maps).max()], 0.5, 30)
    return Peaks(*np.log([*heights, len(maps)]).tolist())


def _low_quantile(maps: np.ndarray) -> np.ndarray:
    rank = round(_QUANTILE * (len(maps) - 1))
    return np.sort(maps, 0)[rank]


def _box(salience: np.ndarray, top: int) -> tuple[float, float, float, float]:
    """Around the blob that holds the peak, and the strong ones that nearly touch it."""
    ground = np.median(salience)
    is_inside = salience >= ground + _OUTLINE * (salience.max() - ground)
    is_strong = salience >= ground + 2 * _OUTLINE * (salience.max() - ground)
    blobs, _ = ndimage.label(is_inside | ndimage.maximum_filter(is_strong, _NEAR))
    rows, columns = np.nonzero(is_inside & (blobs == blobs.flat[salience.argmax()]))
    box = np.array([columns.min(), top + rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]) / ([WIDTH, HEIGHT] * 2)
    return tuple(box.tolist())
