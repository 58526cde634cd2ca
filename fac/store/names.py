"""A store's list of names, and what an image-text model has made of that list and of the photos."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from fac.core.errors import FacError
from fac.core.fingerprints import stamp_of
from fac.core.own_folders import NAME_LIST
from fac.store.codecs import read_json, read_raw, read_texts, reading_hdf5, write_json, write_texts, writing_hdf5


@dataclass(frozen=True)
class NameList:
    """The names that `fac add --names` gave, which hold for later batches too."""

    names: tuple[str, ...]
    model: str


@dataclass(frozen=True)
class NameEmbeddings:
    """The embeddings of the names and of some photos. All rows are L2-normalised."""

    model: str
    inverse_temperature: float  # of the model's cosines
    names: tuple[str, ...]
    texts: np.ndarray  # (names, d)
    general: np.ndarray  # (g, d) of general words such as "bird", which a name must fit better than
    hashes: tuple[str, ...]
    photos: np.ndarray  # (hashes, d)


class NameFiles:
    def __init__(self, store: Path) -> None:
        self.list_path = store / NAME_LIST
        self._embeddings_path = store / "suggestions" / "embeddings.h5"

    def name_list(self) -> NameList | None:
        if not self.list_path.exists():
            return None
        return read_json(self.list_path, NameList, "delete it, and give --names to fac add again")

    def write_list(self, name_list: NameList) -> None:
        write_json(self.list_path, name_list)

    def embeddings(self) -> NameEmbeddings | None:
        """The file is a cache, so a damaged one counts as none."""
        with suppress(OSError, FacError):
            return _read(self._embeddings_path.absolute(), stamp_of(self._embeddings_path.stat()))
        return None

    def write_embeddings(self, embeddings: NameEmbeddings) -> None:
        with writing_hdf5(self._embeddings_path) as file:
            file.attrs["inverse_temperature"] = embeddings.inverse_temperature
            write_texts(file, "model", [embeddings.model])
            write_texts(file, "names", embeddings.names)
            write_texts(file, "hashes", embeddings.hashes)
            for name in ("texts", "general", "photos"):
                file[name] = getattr(embeddings, name).astype(np.float16)


@lru_cache(1)  # the page asks after every decision
def _read(path: Path, _stamp: str) -> NameEmbeddings:
    with reading_hdf5(path, "run fac suggest") as file:
        (model,), names, hashes = (tuple(read_texts(file, name)) for name in ("model", "names", "hashes"))
        texts, general, photos = (read_raw(file, name).astype(np.float32) for name in ("texts", "general", "photos"))
        return NameEmbeddings(model, float(file.attrs["inverse_temperature"]), names, texts, general, hashes, photos)
