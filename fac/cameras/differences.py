"""Where a frame differs from others of its scene, beyond what light and noise explain."""

import numpy as np
from scipy import ndimage

from fac.cameras.frames import blurred, log_grey

_LEAST_NOISE = 0.004  # in log grey
_MOST_CONTRAST = 0.3  # of a change in it. With more, fur against the lens would pass for the scene without contrast.
_SHAKE, _STEEPEST = 0.15, 0.1  # the share of a pixel by which an edge may move; of that edge's slope
_LIGHT = 24  # pixels, over which a faint change is one of light
_BLUR = 1.5  # pixels


def differences(frame: np.ndarray, references: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (m, h, w) maps of a frame against each of m ≥ 1 others, in units of the noise; and that (m,) median |r|.

    With r the difference of their log greys, less the change of exposure, contrast and local light:

        map = blur(|r| / (median |r| + least noise + shake · |∇ frame|))
    """
    logs, others = log_grey(frame), log_grey(references)
    residuals = _less_tone(logs - others, others)
    bound = 3 * _median_size(residuals)
    residuals -= ndimage.uniform_filter(residuals.clip(-bound, bound), _LIGHT, axes=(1, 2))
    noise = _median_size(residuals)
    slopes = blurred(np.hypot(*np.gradient(logs)), 1).clip(max=_STEEPEST)
    allowed = noise + _LEAST_NOISE + _SHAKE * slopes
    return blurred(np.abs(residuals) / allowed, _BLUR), noise.ravel()


def _less_tone(residuals: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Less a line a + b · other for each, fitted by reweighted least squares, so that the animal does not pull it."""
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


def _median_size(residuals: np.ndarray) -> np.ndarray:
    """(m, 1, 1)"""
    return np.median(np.abs(residuals[:, ::4, ::4]).reshape(len(residuals), -1), 1)[:, None, None]
