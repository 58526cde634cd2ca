"""Features and tokens on disk, by content hash, in files that never change."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, KeysView, Sequence, Set
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.recipe import Recipe
from fac.core.types import Item, distinct_images
from fac.store.codecs import read_raw, read_texts, reading_hdf5, writing_hdf5

_FIX = "fac verify says how to rebuild it"
# Round numbers. A killed writer loses at most this much work.
_SHARD_SECONDS = 10
_SHARD_BYTES = 128 << 20


class Shards:
    """A folder of HDF5 files that map the content hashes of images to rows of numbers."""

    def __init__(self, folder: Path, dataset: str) -> None:
        self._folder = folder
        self._dataset = dataset

    @cached_property
    def _locations(self) -> dict[str, tuple[Path, int]]:
        """The file and row of each hash."""
        locations: dict[str, tuple[Path, int]] = {}
        for path in self.paths():
            with reading_hdf5(path, _FIX, checked=False) as file:  # it is checked if its rows are read
                locations |= {content: (path, row) for row, content in enumerate(read_texts(file, "hashes"))}
        return locations

    def paths(self) -> list[Path]:
        return sorted(self._folder.glob(f"{self._dataset}-*.h5"))

    def __contains__(self, content: str) -> bool:
        return content in self._locations

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def among(self, hashes: KeysView[str]) -> set[str]:
        """Return those of the hashes that are here, in as many steps as the smaller of the two has."""
        return self._locations.keys() & hashes

    def has_any(self, hashes: Set[str]) -> bool:
        """Whether a readable file has one of the hashes. This is quicker than `among`, as it notes no locations."""
        for path in self.paths():
            with suppress(FacError), reading_hdf5(path, _FIX, checked=False) as file:
                if not hashes.isdisjoint(map(bytes.decode, read_raw(file, "hashes").tolist())):
                    return True
        return False

    def lacking(self, items: Iterable[Item]) -> list[Item]:
        """Return one item for each image that is not here."""
        return distinct_images(item for item in items if item.hash not in self)

    def add(self, hashes: Sequence[str], rows: np.ndarray) -> None:
        rows_a_shard = max(_SHARD_BYTES // rows[0].nbytes, 1)
        for start in range(0, len(rows), rows_a_shard):
            shard_hashes = hashes[start : start + rows_a_shard]
            path = self._folder / f"{self._dataset}-{digest(*shard_hashes)[:16]}.h5"
            with writing_hdf5(path) as file:
                file["hashes"] = np.array(shard_hashes, "S64")
                file[self._dataset] = rows[start : start + rows_a_shard]
            if "_locations" in vars(self):  # the index has been read already
                self._locations.update({content: (path, row) for row, content in enumerate(shard_hashes)})

    def drop(self, gone: Set[str]) -> None:
        """Rewrite each file that has one of these hashes without their rows. A damaged file is deleted whole."""
        for path in self.paths():
            with suppress(FacError):
                with reading_hdf5(path, _FIX, checked=False) as file:
                    hashes = read_texts(file, "hashes")
                if gone.isdisjoint(hashes):
                    continue
                if kept := [row for row, content in enumerate(hashes) if content not in gone]:
                    with reading_hdf5(path, _FIX) as file:
                        rows = read_raw(file, self._dataset)[kept]
                    self.add([hashes[row] for row in kept], rows)
            path.unlink()
        self.refresh()

    def for_worker(self) -> "Shards":
        """Make a copy for another process to add to. `refresh` then finds what it has added."""
        return Shards(self._folder.absolute(), self._dataset)

    def refresh(self) -> None:
        vars(self).pop("_locations", None)

    @contextmanager
    def appending(self) -> Iterator[Callable[[Sequence[str], np.ndarray], None]]:
        """Yield a function that takes a few rows at a time. They are saved in shards, on Ctrl-C too."""
        unsaved: list[tuple[Sequence[str], np.ndarray]] = []
        size = 0
        saved_at = time.monotonic()

        def save() -> None:
            nonlocal size, saved_at
            if unsaved:
                all_hashes = [content for hashes, _ in unsaved for content in hashes]
                self.add(all_hashes, np.concatenate([rows for _, rows in unsaved]))
            unsaved.clear()
            size = 0
            saved_at = time.monotonic()

        def append(hashes: Sequence[str], rows: np.ndarray) -> None:
            nonlocal size
            unsaved.append((hashes, rows))
            size += rows.nbytes
            if size >= _SHARD_BYTES or time.monotonic() - saved_at >= _SHARD_SECONDS:
                save()

        try:
            yield append
        finally:
            save()

    def read(self, hashes: Sequence[str]) -> np.ndarray:
        """Read the rows of one or more hashes, in their order."""
        wanted = defaultdict(list)
        for position, content in enumerate(hashes):
            path, row = self._locations[content]
            wanted[path].append((position, row))
        result = np.empty(0)
        for path, pairs in wanted.items():
            with reading_hdf5(path, _FIX) as file:
                dataset = file[self._dataset]
                if not result.size:
                    result = np.empty((len(hashes), *dataset.shape[1:]), dataset.dtype)
                # HDF5 is slow at lists of rows, so small rows are read whole, and large ones singly.
                if dataset.ndim == 2:
                    positions, rows = np.array(pairs).T
                    result[positions] = read_raw(file, self._dataset)[rows]
                else:
                    for position, row in pairs:
                        result[position] = dataset[row]
        return result


def token_shards(folder: Path, recipe: Recipe, view: int, seed: int = 0) -> Shards:
    """Open one view's cached output of a backbone's frozen trunk, which adapting does not change."""
    return Shards(_trunk_folder(folder, recipe) / f"view-{view}-{seed if view else 0}", "tokens")


def has_tokens(folder: Path, recipe: Recipe) -> bool:
    return _trunk_folder(folder, recipe).exists()


def _trunk_folder(folder: Path, recipe: Recipe) -> Path:
    return folder / recipe.unadapted_digest()[:16]
