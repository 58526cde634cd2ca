"""The background of each fixed camera's site: a few small pictures of it, or in format 2 their patches."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from fac.core.digests import digest
from fac.core.errors import FacError
from fac.core.text import as_name
from fac.store.codecs import reading_hdf5, writing_hdf5


def background_key(site: str) -> str:
    return digest(as_name(site))[:16]


class Backgrounds(Mapping[str, np.ndarray]):
    """The backgrounds by `background_key`. Each has its own file, so that workers on different sites share none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __getitem__(self, key: str) -> np.ndarray:
        if not (path := self._folder / f"{key}.h5").exists():
            raise KeyError(key)
        with reading_hdf5(path, "delete it; the site's next frames make another") as file:
            return np.asarray(file["scenes" if "scenes" in file else "patches"])

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(path.stem for path in self._folder.glob("*.h5")))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def write(self, key: str, scenes: np.ndarray) -> None:
        with writing_hdf5(self._folder / f"{key}.h5") as file:
            file["scenes"] = scenes

    def forget(self, key: str) -> None:
        """Delete a site's pictures. The site stays known as a fixed camera's."""
        if (path := self._folder / f"{key}.h5").exists():
            try:
                self.write(key, self[key][:0])
            except FacError:  # it is damaged
                path.unlink()
