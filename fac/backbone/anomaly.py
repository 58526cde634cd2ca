"""Features of a fixed camera's frames, pooled from the patches that differ from the background at their position."""

from dataclasses import dataclass
from functools import cache
from math import isqrt

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from fac.core.patch_features import subject_features

# These were chosen with one real camera trap and a simulated one in view, on DINOv2's tokens.
_COMPARED_SHARE = 0.25  # of the other frames, the nearest first. Fewer would let a common animal pass for the scene.
_EMPTY_CONTRAST, _OCCUPIED_CONTRAST = 0.24, 0.39  # between them, the probability of an animal rises from 0 to 1
_MAX_BASELINE = 0.25  # with a higher anomaly score the whole scene is unusual, and no frame is empty
_TEMPERATURE = 0.07  # of the patches' weights
_BOX_THRESHOLD = 0.6  # the share of the peak's anomaly score that a region of the box needs
# These are round numbers.
_MIN_VARIANCE = 0.25  # among a frame's patches. A backbone whose tokens differ less has its scores scaled up.
_WIDTH = 64  # columns of the random projection in which patches are compared
_KEPT_FRAMES = 32  # of a site's background
_AT_ONCE = 32  # frames or positions, which bounds the memory


@dataclass(frozen=True)
class Scene:
    """The tokens of n frames of one site, with p patches each."""

    tokens: np.ndarray  # (n, 1 + p, d) the frame's own feature, then its patches'
    bursts: np.ndarray  # (n,) each frame's burst

    def compute_features(self, backgrounds: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Compute the frames' (n, 2 d + 5) features, and the site's background to keep.

        The frames are compared with each other, and with the most similar of the (m, p, 64) ``backgrounds``.
        """
        parts = torch.from_numpy(self.tokens).split(_AT_ONCE)
        patches = torch.cat([_project(part[:, 1:]) for part in parts])
        candidates = [torch.from_numpy(background).float() for background in backgrounds] or [patches[:0]]
        earlier = max(candidates, key=lambda background: _compare_background(background, patches))
        scores = _score_anomalies(patches, earlier, torch.from_numpy(self.bursts))

        # An animal covers neighbouring patches, and noise does not. So squares of four are averaged.
        side = isqrt(scores.shape[1])
        squares = functional.avg_pool2d(scores.view(-1, 1, side, side), 2, 1)
        baseline = scores.quantile(0.25, 1)
        contrast = squares.flatten(1).amax(1) - baseline.clamp(max=_MAX_BASELINE)
        p_animal = ((contrast - _EMPTY_CONTRAST) / (_OCCUPIED_CONTRAST - _EMPTY_CONTRAST)).clamp(0, 1)
        in_best_square = functional.max_pool2d(functional.pad(squares, (1, 1, 1, 1)), 2, 1).flatten(1)
        weights = ((scores + in_best_square) / (2 * _TEMPERATURE)).softmax(1)

        subjects = []
        for part, part_weights in zip(parts, weights.split(_AT_ONCE), strict=True):
            subjects.append((part_weights[:, None] @ _normalise(part[:, 1:].float()))[:, 0])
        frames = _normalise(torch.from_numpy(self.tokens[:, 0]).float())
        boxes = np.array([_find_box(grid) for grid in (squares[:, 0] - baseline[:, None, None]).numpy()])
        features = subject_features(frames.numpy(), _normalise(torch.cat(subjects)).numpy(), p_animal.numpy(), boxes)
        kept = torch.cat([patches[_select_background(contrast.numpy(), self.bursts)], earlier])[:_KEPT_FRAMES]
        return features, kept.half().numpy()


def _score_anomalies(patches: torch.Tensor, earlier: torch.Tensor, bursts: torch.Tensor) -> torch.Tensor:
    """Compute (n, p) anomaly scores: 1 - the mean cosine to the nearest quarter of the patches at the same position.

    Frames of the same burst are left out. If that leaves none, every patch is anomalous, and most of all those that
    differ from the rest of their frame.
    """
    others = torch.cat([patches, earlier])
    is_same_burst = functional.pad(bursts[:, None] == bursts, (0, len(earlier)))  # (n, n + m)
    counts = (_COMPARED_SHARE * (~is_same_burst).sum(1)).ceil()
    is_counted = torch.arange(max(int(counts.max()), 1)) < counts[:, None]
    similarities = []
    for frame_block, other_block in zip(patches.split(_AT_ONCE, 1), others.split(_AT_ONCE, 1), strict=True):
        cosines = frame_block.transpose(0, 1) @ other_block.permute(1, 2, 0)  # (p, n, n + m)
        cosines.masked_fill_(is_same_burst, -1)
        similarities.append((cosines.topk(is_counted.shape[1]).values * is_counted).sum(2) / counts.clamp(min=1))
    means = patches.mean(1, keepdim=True)
    variance = (1 - means.square().sum(2)).median()
    scores = (1 - torch.cat(similarities).T) / (variance / _MIN_VARIANCE).clamp(1e-3, 1)
    return torch.where(counts[:, None] > 0, scores, 2 - (patches * _normalise(means)).sum(2))


def _compare_background(background: torch.Tensor, patches: torch.Tensor) -> float:
    """Sum the cosines between a background's mean patch and the frames', over the positions."""
    return float((_normalise(background.sum(0)) * _normalise(patches.sum(0))).sum())


def _find_box(squares: np.ndarray) -> np.ndarray:
    """Return the left, top, width and height of the anomalous region around the peak, as fractions of the frame."""
    regions, _ = ndimage.label(squares >= min(_BOX_THRESHOLD * squares.max(), squares.max()))
    rows, columns = np.nonzero(regions == regions.flat[squares.argmax()])
    return np.array([columns.min(), rows.min(), np.ptp(columns) + 2, np.ptp(rows) + 2]) / (len(squares) + 1)


def _select_background(contrast: np.ndarray, bursts: np.ndarray) -> np.ndarray:
    """Select the emptiest frame of each of the emptier bursts, spread over time so as to include day and night."""
    order = np.argsort(contrast, kind="stable")
    best_per_burst = order[np.sort(np.unique(bursts[order], return_index=True)[1])]
    rows = np.sort(best_per_burst[: max(len(best_per_burst) // 2, _KEPT_FRAMES)])
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _KEPT_FRAMES)).astype(int)]


def _project(tokens: torch.Tensor) -> torch.Tensor:
    return _normalise(tokens.float() @ _projection(tokens.shape[-1]))


@cache
def _projection(width: int) -> torch.Tensor:
    """Make a fixed random projection. Stored backgrounds depend on it, so it uses NumPy's one stable generator."""
    directions = np.random.RandomState(0).standard_normal((width, min(_WIDTH, width)))
    axes, triangle = np.linalg.qr(directions)
    return torch.from_numpy(axes * np.sign(triangle.diagonal())).float()


def _normalise(rows: torch.Tensor) -> torch.Tensor:
    return functional.normalize(rows, dim=-1)
