"""A feature space: what made its features, and its sessions and augmented views."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fac.core.digests import labels_digest
from fac.core.errors import FacError
from fac.core.patch_features import read_patch_p_animal
from fac.core.recipe import Adaptation, Recipe
from fac.core.subjects import read_p_animal
from fac.core.types import TEST, Item, SessionKey, State
from fac.store.backgrounds import Backgrounds
from fac.store.codecs import read_json, reading_hdf5, write_json, write_sealed_json, writing_hdf5
from fac.store.sessions import SessionFiles, find_features
from fac.store.shards import Shards


@dataclass(frozen=True)
class Origin:
    """What made a space's features."""

    width: int
    recipe: Recipe | None  # None for imported features

    def digest(self) -> str:
        return self.recipe.digest() if self.recipe else "imported"

    def __str__(self) -> str:
        return f"{self.recipe or 'imported features'}, {self.width} columns"


@dataclass(frozen=True)
class _AdaptedOn:
    hashes: dict[str, list[str]]  # by label


class Space:
    """Features that can be compared with each other, by session."""

    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.folder = folder
        self.origin_path = folder / "space.json"
        self.adapter_path = folder / "adapter.h5"
        self.adapted_on_path = folder / "adapted-on.json"
        self.scratch_tokens = folder / "tokens"  # while adapting, where the store keeps none
        self.backgrounds = Backgrounds(folder / "backgrounds")

    @property
    def exists(self) -> bool:
        return self.origin_path.exists()

    def origin(self) -> Origin:
        return read_json(self.origin_path, Origin)

    def recipe(self) -> Recipe:
        """Return the recipe of a space that is known to be of photos."""
        recipe = self.origin().recipe
        assert recipe is not None
        return recipe

    @property
    def has_patch_features(self) -> bool:
        recipe = self.origin().recipe if self.exists else None
        return recipe is not None and recipe.fixed_camera

    def adaptation(self) -> Adaptation | None:
        recipe = self.origin().recipe
        return recipe.adaptation if recipe else None

    def p_animal(self, items: Sequence[Item], features: np.ndarray) -> np.ndarray:
        """(n,) the probability that each frame shows an animal, or NaN where it is not known."""
        return read_patch_p_animal(features) if self.has_patch_features else read_p_animal(items)

    def write_origin(self, origin: Origin, adapter: State | None = None) -> None:
        """Record what makes the features, with the tuned parameters if there are any."""
        if adapter:
            with writing_hdf5(self.adapter_path) as file:
                file.update(adapter)
        write_json(self.origin_path, origin)

    def record_moved_weights(self, checkpoint: Path | None) -> None:
        """Record where the checkpoint is now, so that later commands find it without ``--weights``."""
        origin = self.origin()
        if origin.recipe is None or checkpoint is None:
            return
        path = str(checkpoint.absolute())
        if origin.recipe.weights_path != path:
            self.write_origin(replace(origin, recipe=replace(origin.recipe, weights_path=path)))

    def adapter(self) -> State:
        """Read the backbone's tuned parameters. There are none where it was not adapted."""
        if not self.adaptation():
            return {}
        with reading_hdf5(self.adapter_path, "restore it, or extract again into a new --space") as file:
            return {name: dataset[...] for name, dataset in file.items()}

    def session(self, key: SessionKey) -> SessionFiles:
        return SessionFiles(self.folder / (TEST if key == TEST else f"session-{key}"), key)

    def sessions(self, *, with_unlisted: bool = False) -> list[SessionFiles]:
        """List the finished sessions in order, then the test set. Unlisted ones have features but no table yet."""
        folders = os.listdir(self.folder) if self.folder.is_dir() else []  # noqa: PTH208 - a Path for each is slower
        names = (name.removeprefix("session-") for name in folders if name.startswith("session-"))
        keys: list[SessionKey] = [*sorted(int(name) for name in names if name.isdecimal()), TEST]
        found = map(self.session, keys)
        return [session for session in found if session.exists or (with_unlisted and any(session.folder.glob("*.h5")))]

    def items(self) -> Iterator[Item]:
        """Yield the embedded images of every session and of the test set."""
        for session in self.sessions():
            yield from session.items()

    def all_items(self) -> Iterator[Item]:
        """Yield those, and the excluded frames too."""
        for session in self.sessions():
            yield from (*session.items(), *session.excluded())

    def stamp(self) -> list[tuple[str, int]]:
        """Return a value that changes when any session's list of images does."""
        return sorted((path.parent.name, path.stat().st_mtime_ns) for path in self.folder.glob("*/images.h5"))

    def clear(self) -> None:
        """Forget the features, and what made them. Tokens say what made them, and can stay."""
        for pattern in ("session-*", TEST, "view-*", "backgrounds"):
            for folder in list(self.folder.glob(pattern)):
                shutil.rmtree(folder)
        for path in (self.origin_path, self.adapter_path, self.adapted_on_path):
            path.unlink(missing_ok=True)

    def remove_session(self, key: SessionKey) -> None:
        if key == TEST:
            shutil.rmtree(self.session(key).folder, ignore_errors=True)
        else:
            self.session(key).remove()

    def numbers(self) -> list[int]:
        """List the numbers of the finished sessions, in order."""
        return [session.key for session in self.sessions() if isinstance(session.key, int)]

    def is_adapted_within(self, items: Sequence[Item]) -> bool:
        """Whether the backbone has learnt from no labels, or from just those of the items."""
        adaptation = self.adaptation()
        return not adaptation or adaptation.labels_digest == labels_digest(item for item in items if item.label)

    def adapted_on(self) -> dict[str, list[str]] | None:
        """Return, by label, the hashes of the images that the backbone was adapted on, or None if unknown."""
        if not (adaptation := self.adaptation()):
            return {}
        if self.adapted_on_path.exists():
            return read_json(self.adapted_on_path, _AdaptedOn, "restore it from a backup, or delete it").hashes
        # Formats 1 and 2 have only a digest. Images that joined session 0 later stand after those that it is of.
        first = [item for item in self.session(0).items() if item.label][: adaptation.images]
        return hashes_by_label(first) if self.is_adapted_within(first) else None

    def record_adapted_on(self, hashes: dict[str, list[str]] | None) -> None:
        if hashes:
            write_sealed_json(self.adapted_on_path, _AdaptedOn(hashes))

    def forget_adapted_on(self, gone: Set[str]) -> None:
        """Erase these hashes from that record. The labels stay, since the backbone has still learnt those classes."""
        if self.adapted_on_path.exists():
            recorded = (self.adapted_on() or {}).items()
            self.record_adapted_on({label: [each for each in hashes if each not in gone] for label, hashes in recorded})

    def features(self, items: Sequence[Item]) -> np.ndarray:
        """(n, d) float32, for images of any sessions."""
        rows: dict[str, np.ndarray] = {}
        for holder, hashes in find_features(self.sessions(), items).items():
            rows.update(zip(hashes, holder.shards.read(hashes), strict=True))
        if lost := next((item for item in items if item.hash not in rows), None):
            raise FacError(f"the features of {lost.id} are lost; run fac extract or fac import for it again")
        return np.stack([rows[item.hash] for item in items])

    def holds(self, items: Sequence[Item]) -> np.ndarray:
        """(n,) whether each image's features are here."""
        held = {content for hashes in find_features(self.sessions(), items).values() for content in hashes}
        return np.array([item.hash in held for item in items], bool)

    def view(self, number: int) -> Shards:
        """Open the features of each image's augmented view ``number``, from 1, whichever session it is in."""
        return Shards(self.folder / f"view-{number}", "features")

    @property
    def view_count(self) -> int:
        return len(list(self.folder.glob("view-*")))

    def views_of(self, items: Sequence[Item]) -> int:
        """Count the augmented views that all of the items have."""
        count = self.view_count
        for number in range(1, count + 1):
            cache = self.view(number)
            if not all(item.hash in cache for item in items):
                return number - 1
        return count

    def clear_scratch(self) -> None:
        shutil.rmtree(self.scratch_tokens, ignore_errors=True)


def hashes_by_label(items: Iterable[Item]) -> dict[str, list[str]]:
    hashes: dict[str, list[str]] = {}
    for item in items:
        hashes.setdefault(item.label, []).append(item.hash)
    return hashes
