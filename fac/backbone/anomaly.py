"""How the features of `patch_features` are made: from the patches that are unlike what other frames have there."""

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
_EMPTY, _SURELY_NOT = 0.24, 0.39  # contrasts
_MOST_USUAL_SCORE = 0.25  # beyond which the scene itself is strange, and nothing can be called empty
_TEMPERATURE = 0.07  # of the patches' weights
_WITHIN_BOX = 0.6  # of the peak
# These are round numbers.
_LEAST_VARIETY = 0.25  # among a frame's patches. A backbone whose tokens differ less has its scores scaled up.
_WIDTH = 64  # columns of the random projection in which patches are compared
_KEPT_FRAMES = 32  # of a site's background
_AT_ONCE = 32  # frames or positions, which bounds the memory


@dataclass(frozen=True)
class Scene:
    """n frames of one site, of p patches each."""

    tokens: np.ndarray  # (n, 1 + p, d) the frame's own feature, then its patches'
    bursts: np.ndarray  # (n,) numbers

    def described(self, backgrounds: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 2 d + 5) features, and the background to keep. Of the (m, p, 64) given, the most similar is used."""
        patches = torch.cat([_narrowed(part[:, 1:]) for part in torch.from_numpy(self.tokens).split(_AT_ONCE)])
        candidates = [torch.from_numpy(background).float() for background in backgrounds] or [patches[:0]]
        earlier = max(candidates, key=lambda background: _likeness(background, patches))
        scores = _anomaly_scores(patches, earlier, torch.from_numpy(self.bursts))

        # An animal covers neighbouring patches, and noise does not. So squares of four are averaged.
        side = isqrt(scores.shape[1])
        squares = functional.avg_pool2d(scores.view(-1, 1, side, side), 2, 1)
        usual = scores.quantile(0.25, 1)
        contrast = squares.flatten(1).amax(1) - usual.clamp(max=_MOST_USUAL_SCORE)
        presence = ((contrast - _EMPTY) / (_SURELY_NOT - _EMPTY)).clamp(0, 1)
        in_best_square = functional.max_pool2d(functional.pad(squares, (1, 1, 1, 1)), 2, 1).flatten(1)
        weights = ((scores + in_best_square) / (2 * _TEMPERATURE)).softmax(1)

        subjects = []
        for part, of_part in zip(torch.from_numpy(self.tokens).split(_AT_ONCE), weights.split(_AT_ONCE), strict=True):
            subjects.append((of_part[:, None] @ _normalised(part[:, 1:].float()))[:, 0])
        frames = _normalised(torch.from_numpy(self.tokens[:, 0]).float())
        boxes = np.array([_box(grid) for grid in (squares[:, 0] - usual[:, None, None]).numpy()])
        features = subject_features(frames.numpy(), _normalised(torch.cat(subjects)).numpy(), presence.numpy(), boxes)
        kept = torch.cat([patches[_emptiest(contrast.numpy(), self.bursts)], earlier])[:_KEPT_FRAMES]
        return features, kept.half().numpy()


def _anomaly_scores(patches: torch.Tensor, earlier: torch.Tensor, bursts: torch.Tensor) -> torch.Tensor:
    """(n, p) 1 - the mean cosine to the nearest quarter of the patches in the same place, outside the frame's burst.

    A frame that has none to be compared with is odd all over, and most where it is unlike the rest of itself.
    """
    others = torch.cat([patches, earlier])
    is_own = functional.pad(bursts[:, None] == bursts, (0, len(earlier)))  # (n, n + m)
    counts = (_COMPARED_SHARE * (~is_own).sum(1)).ceil()
    is_counted = torch.arange(max(int(counts.max()), 1)) < counts[:, None]
    likeness = []
    for of_frames, of_others in zip(patches.split(_AT_ONCE, 1), others.split(_AT_ONCE, 1), strict=True):
        cosines = (of_frames.transpose(0, 1) @ of_others.permute(1, 2, 0)).masked_fill(is_own, -1)  # (p, n, n + m)
        likeness.append((cosines.topk(is_counted.shape[1]).values * is_counted).sum(2) / counts.clamp(min=1))
    means = patches.mean(1, keepdim=True)
    variety = (1 - means.square().sum(2)).median()
    scores = (1 - torch.cat(likeness).T) / (variety / _LEAST_VARIETY).clamp(1e-3, 1)
    return torch.where(counts[:, None] > 0, scores, 2 - (patches * _normalised(means)).sum(2))


def _likeness(background: torch.Tensor, patches: torch.Tensor) -> float:
    return float((_normalised(background.sum(0)) * _normalised(patches.sum(0))).sum())


def _box(squares: np.ndarray) -> np.ndarray:
    """Left, top, width and height of the odd region around the oddest square, as fractions of the frame."""
    regions, _ = ndimage.label(squares >= min(_WITHIN_BOX * squares.max(), squares.max()))
    rows, columns = np.nonzero(regions == regions.flat[squares.argmax()])
    return np.array([columns.min(), rows.min(), np.ptp(columns) + 2, np.ptp(rows) + 2]) / (len(squares) + 1)


def _emptiest(contrast: np.ndarray, bursts: np.ndarray) -> np.ndarray:
    """The rows of the emptiest frames of the emptier bursts, spread over time so that day and night are among them."""
    order = np.argsort(contrast, kind="stable")
    of_each_burst = order[np.sort(np.unique(bursts[order], return_index=True)[1])]
    rows = np.sort(of_each_burst[: max(len(of_each_burst) // 2, _KEPT_FRAMES)])
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _KEPT_FRAMES)).astype(int)]


def _narrowed(tokens: torch.Tensor) -> torch.Tensor:
    return _normalised(tokens.float() @ _projection(tokens.shape[-1]))


@cache
def _projection(width: int) -> torch.Tensor:
    """Stores hold patches in it, so it comes from the one generator whose stream NumPy promises to keep."""
    directions = np.random.RandomState(0).standard_normal((width, min(_WIDTH, width)))
    axes, triangle = np.linalg.qr(directions)
    return torch.from_numpy(axes * np.sign(triangle.diagonal())).float()


def _normalised(rows: torch.Tensor) -> torch.Tensor:
    return functional.normalize(rows, dim=-1)
