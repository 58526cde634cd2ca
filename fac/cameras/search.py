"""Finding the subject of each of a fixed camera's frames, against its burst and against the rest of its site."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from loky import cpu_count

from fac.cameras.animal_detector import animal_probabilities
from fac.cameras.comparison import Comparison, compare
from fac.cameras.frames import HEIGHT, WIDTH, read_small_frame, scene_rows, texture
from fac.cameras.stretches import cut_stretches
from fac.core.groups import first_rows, item_groups
from fac.core.people import is_person_name
from fac.core.progress import Progress
from fac.core.subjects import SURELY_EMPTY, WHOLE_FRAME
from fac.core.types import Item
from fac.sources.hashing import Map
from fac.store.backgrounds import background_key

_FROM_BURST, _FROM_SITE = 7, 5  # the most references of each kind
_SAME_SCENE, _SAME_MOMENT = 0.3, 0.75  # correlations of texture
_LONGEST_GUESS = 10  # frames of a burst that is known neither by a name nor by times
_KEPT_SCENES = 16  # of a site
_DECODERS = 4  # a round number
NO_SCENES = np.zeros((0, HEIGHT, WIDTH), np.uint8)


class Found(NamedTuple):
    items: list[Item]  # with `subject` and `p_animal`, where they could be read
    backgrounds: dict[str, np.ndarray]  # the renewed ones, by `background_key`


def find_subjects(
    items: Sequence[Item], backgrounds: Mapping[str, np.ndarray], progress: Progress, spread: Map | None = None
) -> Found:
    """Search items that all differ in content, in any order. ``spread`` stands in for ``map``, on other machines."""
    parts = list(cut_stretches(items))
    earlier = {site: _list_known_scenes(site, backgrounds) for site in {part[0].site for part in parts}}
    found = Found([], {})
    with ThreadPoolExecutor(cpu_count()) as pool, progress("Finding animals", len(items), "images") as advance:
        for searched, scenes in (spread or pool.map)(_search, [(part, earlier[part[0].site]) for part in parts]):
            found.items.extend(searched)
            key = background_key(searched[0].site)
            before = found.backgrounds.get(key, backgrounds.get(key, NO_SCENES))
            found.backgrounds[key] = np.concatenate([scenes, before])[:_KEPT_SCENES]
            advance(len(searched))
    return found


def _list_known_scenes(site: str, backgrounds: Mapping[str, np.ndarray]) -> np.ndarray:
    """A frame without a site may be of any, and a site may have had frames without one."""
    keys = [background_key(site), background_key("")] if site else list(backgrounds)
    return np.concatenate([NO_SCENES, *(backgrounds.get(key, NO_SCENES) for key in keys)])


def _search(task: tuple[list[Item], np.ndarray]) -> tuple[list[Item], np.ndarray]:
    """Return one stretch's items with their subjects, and the backgrounds to keep of it."""
    items, known = list(task[0]), task[1]
    with ThreadPoolExecutor(_DECODERS) as pool:  # a card may be a single stretch
        read = {row: frame for row, frame in enumerate(pool.map(read_small_frame, items)) if frame is not None}
    if not read:
        return items, NO_SCENES
    rows = list(read)
    stretch = Stretch([items[row] for row in rows], np.array(list(read.values())), known)
    chances = np.full(len(rows), np.nan)
    for burst in stretch.bursts():
        comparisons = stretch.comparisons(burst)
        if not comparisons:
            items[rows[burst[0]]] = replace(items[rows[burst[0]]], subject=WHOLE_FRAME)
            continue
        chances[burst] = animal_probabilities(comparisons)
        for frame, seen in zip(burst, comparisons, strict=True):
            box = ",".join(f"{round(side, 3):g}" for side in seen.box)
            items[rows[frame]] = replace(items[rows[frame]], subject=box, p_animal=round(float(chances[frame]), 3))
    return items, stretch.scenes(chances)


class Stretch:
    """Holds n frames of one site in their order, and m backgrounds that are known from before."""

    def __init__(self, items: Sequence[Item], frames: np.ndarray, known: np.ndarray) -> None:
        self._frames = np.concatenate([frames, known])
        textures = texture(self._frames).reshape(len(self._frames), -1)
        textures /= np.linalg.norm(textures, axis=1, keepdims=True) + 1e-6
        self._similarity = textures[: len(frames)] @ textures.T  # (n, n + m)
        self._people = [row for row, item in enumerate(items) if is_person_name(item.label)]
        self._bursts = np.r_[self._number_bursts(items), len(frames) + np.arange(len(known))]

    def bursts(self) -> Iterator[np.ndarray]:
        """Yield the indices of each burst's frames."""
        own = self._bursts[: len(self._similarity)]
        return (np.flatnonzero(own == burst) for burst in np.unique(own))

    def comparisons(self, burst: np.ndarray) -> list[Comparison]:
        """Compare each frame of the burst. A single frame with nothing to be compared with gives an empty list."""
        at_site = [self._find_nearest_at_site(frame) for frame in burst]
        if len(burst) == 1 and not len(at_site[0]):
            return []
        rows = scene_rows(self._frames[[*burst[:_FROM_BURST], *at_site[0]]])
        found = []
        for frame, of_site in zip(burst, at_site, strict=True):
            others = _space_evenly(burst[burst != frame], _FROM_BURST)
            found.append(compare(self._frames[frame], self._frames[others], self._frames[of_site], rows))
        return found

    def scenes(self, chances: np.ndarray) -> np.ndarray:
        """Return (≤ 8, h, w) backgrounds: frames that are surely empty, or else medians of three bursts or more."""
        scenes = []
        for burst in self.bursts():
            emptiest = burst[chances[burst].argmin()]
            if chances[emptiest] < SURELY_EMPTY / 2:
                scenes.append([emptiest])
            else:
                others = {self._bursts[frame]: frame for frame in self._find_nearest_at_site(emptiest)[::-1]}
                scenes += [[emptiest, *others.values()]] if len(others) >= 2 else []
        scenes = [frames for frames in scenes if not np.isin(frames, self._people).any()]
        chosen = _space_evenly(np.arange(len(scenes)), _KEPT_SCENES // 2)[::-1]
        medians = [np.median(self._frames[scenes[each]], 0) for each in chosen]
        return np.array(medians, np.uint8).reshape(-1, HEIGHT, WIDTH)

    def _find_nearest_at_site(self, frame: int) -> np.ndarray:
        """Return the most similar frames of other bursts, so that night is compared with night."""
        order = np.argsort(-self._similarity[frame], kind="stable")
        order = order[(self._similarity[frame, order] > _SAME_SCENE) & (self._bursts[order] != self._bursts[frame])]
        firsts = np.sort(np.unique(self._bursts[order], return_index=True)[1])
        # With few bursts, several frames of one are taken, since an animal hides some ground in any one frame.
        more = _space_evenly(np.delete(order, firsts), max(_FROM_SITE - len(firsts), 0))
        return np.r_[order[firsts[:_FROM_SITE]], more]

    def _number_bursts(self, items: Sequence[Item]) -> np.ndarray:
        """Return the (n,) first frames of the bursts. One without a group or a time follows a similar one before it."""
        numbers = first_rows(item_groups(items))
        is_loose = [not (item.group or item.time) for item in items]
        for row in range(1, len(items)):
            is_alike = self._similarity[row, row - 1] > _SAME_MOMENT
            if is_loose[row] and is_loose[row - 1] and is_alike and row - numbers[row - 1] < _LONGEST_GUESS:
                numbers[row] = numbers[row - 1]
        return np.array(numbers)


def _space_evenly(values: np.ndarray, most: int) -> np.ndarray:
    """Return at most so many of the values, evenly spaced from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(len(values), most)).round().astype(int)]
