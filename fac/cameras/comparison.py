"""Comparing a frame with others of its scene: where it differs beyond light and noise, and by how much."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fac.cameras.frames import HEIGHT, WIDTH, blur, log_grey

_LEAST_NOISE = 0.004  # in log grey
_MOST_CONTRAST = 0.3  # of a change in it. With more, fur against the lens would pass for the scene without contrast.
_SHAKE, _STEEPEST = 0.15, 0.1  # the share of a pixel by which an edge may move; of that edge's slope
_LIGHT = 24  # pixels, over which a faint change is one of light
_BLUR = 1.5  # pixels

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
    """Compare an (h, w) frame with (b, h, w) others of its ``burst`` and (s, h, w) of its ``site``, where b + s ≥ 1.

    Only the ``rows`` are looked at.
    """
    maps, noise = difference_maps(frame[rows], np.concatenate([burst, site])[:, rows])
    parts = slice(len(burst)), slice(len(burst), None)
    in_burst, at_site = (_find_peaks(maps[part]) for part in parts)
    salience = _take_low_quantile(maps)
    if in_burst and at_site:  # what stands still has only the site to be seen against
        salience = salience + 0.25 * maps[parts[1]].min(0)
    is_covered = noise.min() > (_NOISIEST_BURST if in_burst else _NOISIEST_SITE)
    return Comparison((0, 0, 1, 1) if is_covered else _draw_box(salience, rows.start), in_burst, at_site, is_covered)


def difference_maps(frame: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a frame's (m, h, w) differences from m ≥ 1 others, in units of the noise, and the (m,) median |r|.

    With r the difference of their log greys, less the change of exposure, contrast and local light:

        map = blur(|r| / (median |r| + least noise + shake · |∇ frame|))
    """
    logs, others = log_grey(frame), log_grey(references)
    residuals = _remove_exposure(logs - others, others)
    bound = 3 * _measure_noise(residuals)
    residuals -= ndimage.uniform_filter(residuals.clip(-bound, bound), _LIGHT, axes=(1, 2))
    noise = _measure_noise(residuals)
    slopes = blur(np.hypot(*np.gradient(logs)), 1).clip(max=_STEEPEST)
    allowed = noise + _LEAST_NOISE + _SHAKE * slopes
    return blur(np.abs(residuals) / allowed, _BLUR), noise.ravel()


def _remove_exposure(residuals: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Subtract a line a + b · other from each. It is fitted by reweighted least squares, to ignore the animal."""
    x, y = (maps[:, ::4, ::4].reshape(len(maps), -1) for maps in (others, residuals))
    a, b = np.median(y, 1, keepdims=True), np.zeros((len(y), 1), np.float32)
    for _ in range(2):
        errors = np.abs(y - a - b * x)
        weights = 1 / (1 + (errors / (2 * np.median(errors, 1, keepdims=True) + 2e-3)) ** 2)
        weights /= weights.sum(1, keepdims=True)
        mean_x, mean_y = (np.vecdot(weights, values)[:, None] for values in (x, y))
        b = (np.vecdot(weights * (x - mean_x), y - mean_y) / (np.vecdot(weights, (x - mean_x) ** 2) + 1e-5))[:, None]
        b = b.clip(-_MOST_CONTRAST, _MOST_CONTRAST)
        a = mean_y - b * mean_x
    return residuals - a[:, None] - b[:, None] * others


def _measure_noise(residuals: np.ndarray) -> np.ndarray:
    """Return the (m, 1, 1) median absolute residuals."""
    return np.median(np.abs(residuals[:, ::4, ::4]).reshape(len(residuals), -1), 1)[:, None, None]


def _find_peaks(maps: np.ndarray) -> Peaks | None:
    if not len(maps):
        return None
    heights = np.clip([maps.min(0).max(), _take_low_quantile(maps).max()], 0.5, 30)
    return Peaks(*np.log([*heights, len(maps)]).tolist())


def _take_low_quantile(maps: np.ndarray) -> np.ndarray:
    rank = round(_QUANTILE * (len(maps) - 1))
    return np.sort(maps, 0)[rank]


def _draw_box(salience: np.ndarray, top: int) -> tuple[float, float, float, float]:
    """Return the box around the blob that holds the peak, and the strong ones that nearly touch it."""
    ground = np.median(salience)
    is_inside = salience >= ground + _OUTLINE * (salience.max() - ground)
    is_strong = salience >= ground + 2 * _OUTLINE * (salience.max() - ground)
    blobs, _ = ndimage.label(is_inside | ndimage.maximum_filter(is_strong, _NEAR))
    rows, columns = np.nonzero(is_inside & (blobs == blobs.flat[salience.argmax()]))
    box = np.array([columns.min(), top + rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]) / ([WIDTH, HEIGHT] * 2)
    return tuple(box.tolist())
