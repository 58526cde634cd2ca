"""Files that stand without a store: one HDF5 file, with a card of JSON and groups of named arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from fac.core.errors import FacError
from fac.core.types import State
from fac.store.codecs import is_intact, read_array, reading_hdf5, write_array, writing_hdf5

Card = TypeVar("Card")


@dataclass(frozen=True)
class StandaloneFormat(Generic[Card]):
    attribute: str  # that marks the kind of file, and holds its version
    version: int
    card: type[Card]
    parts: tuple[str, ...]
    # For messages:
    noun: str
    verb: str  # by which one is made
    fix: str

    def write(self, path: Path, card: Card, parts: Sequence[State], *, compress: bool = False) -> None:
        with writing_hdf5(path) as file:
            file.attrs[self.attribute] = self.version
            file["card"] = msgspec.json.encode(card)
            for part, arrays in zip(self.parts, parts, strict=True):
                group = file.create_group(part)
                for name, array in arrays.items():
                    write_array(group, name, array, compress=compress)

    def read(self, path: Path) -> tuple[Card, list[State]]:
        """Read the card and the parts. A part that an earlier version lacks is empty."""
        with reading_hdf5(path, self.fix, checked=False) as file:
            if (found := file.attrs.get(self.attribute)) is None:
                raise FacError(f"{path} is not {self.noun}; {self.fix}")
            if found > self.version:
                raise FacError(f"{path} has format {found}, and this fac reads up to {self.version}; upgrade fac")
            if not is_intact(path):
                raise FacError(f"{path} is damaged; copy or {self.verb} it again")
            try:
                card = msgspec.json.decode(file["card"][()], type=self.card)
            except msgspec.DecodeError as error:
                raise FacError(f"{path} is damaged ({error}); {self.verb} it again") from error
            groups = (file.get(part, {}) for part in self.parts)
            return card, [{name: read_array(group, name) for name in group} for group in groups]
