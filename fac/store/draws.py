"""The samples that audits have drawn, on disk. The answers to them are in the review log."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta

from fac.store.codecs import read_json, write_sealed_json

FIX = "restore it from a backup, or delete it and draw again"


@dataclass(frozen=True)
class DrawnImage:
    hash: str  # as decisions shorten it
    name: str  # that it bore at the draw
    burst: int  # equal for the frames of one


@dataclass(frozen=True)
class Draw:
    uid: Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]  # the same in every copy of the project, and its file's name
    time: str
    session: int  # the newest at the time
    after_entry: int  # of the review log. Only later entries can answer it.
    population: int  # how many images it was drawn from
    size: int  # how many were drawn
    images: tuple[DrawnImage, ...]  # in a random order, in which they are asked about

    def restricted(self, is_kept: Callable[[str], bool]) -> Self:
        """Make a copy with no trace of the images that are not kept."""
        return replace(self, images=tuple(image for image in self.images if is_kept(image.hash)))


class Draws:
    """The draws, with a file for each. One changes only when photos are erased."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def paths(self) -> list[Path]:
        return sorted(self._folder.glob("draw-*.json"))

    def read(self) -> list[Draw]:
        """Read all draws, the oldest first."""
        return sorted(map(read_draw, self.paths()), key=lambda draw: draw.time)

    def write(self, draw: Draw) -> None:
        write_sealed_json(self._folder / f"draw-{draw.uid}.json", draw)


def read_draw(path: Path) -> Draw:
    return read_json(path, Draw, FIX)
