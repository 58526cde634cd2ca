"""`fac suggest`: show an image-text model a checklist, and the typical photos of each unnamed category."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fac.backbone.catalogue import DEFAULT_IMAGE_TEXT_MODEL
from fac.backbone.images import UnreadableImageError, frame_subject, open_image
from fac.compute.blocks import blocks
from fac.compute.vectors import l2_normalise
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import Item, StrPath
from fac.review.session import ReviewSession
from fac.runs.suggestions import Suggestion, list_unnamed, rank_names
from fac.sources.checklists import read_checklist
from fac.store.names import NameEmbeddings, NameList
from fac.store.root import DEFAULT_STORE, Store

if TYPE_CHECKING:
    from fac.backbone.image_text import ImageTextModel

_PHOTOS_A_CATEGORY = 20
_AT_ONCE = 16  # photos or names
_LEAST_SIDE = 512  # pixels, to which a large photo may be reduced as it is read
# A model always has a best name. One of these fits better where the true name is not on the list.
GENERAL_WORDS = (
    *("animal", "bird", "mammal", "fish", "insect", "reptile", "microorganism", "plant", "flower", "fungus"),
    *("person", "car", "building", "object", "landscape", "forest"),
)


@dataclass(frozen=True)
class Suggestions:
    run: str
    model: str
    suggestions: list[Suggestion]
    notes: list[str]


def suggest(
    names: StrPath | None = None,
    *,
    model: str | None = None,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Suggestions:
    """Compare each unnamed category's typical photos with the ``names`` in a file. No name is applied.

    The file is a ``.txt`` with a name a line, or a table with a ``name`` column. ``model`` is a repository or folder in
    the layout of Transformers, or one of OpenCLIP's, as in ``"hf-hub:imageomics/bioclip"``. The report and the review
    page then offer the best names, and `Review.accept` gives them.

    Where `add` was given a list, that list and its model are the defaults, and others take their place.
    """
    files = Store(store).names
    name_list = choose_name_list(Store(store), names, model)
    if name_list is None:
        raise FacError("this store has no list of names yet; give one with --names FILE")
    review = ReviewSession(store, run)
    with review.run.store.writing():
        result = Suggester(name_list, device, progress).suggest(review)
        if files.name_list():
            files.write_list(name_list)
    return result


def choose_name_list(store: Store, names: StrPath | None, model: str | None) -> NameList | None:
    """Return the list of names and its model. What is not given is as the store has it."""
    kept = store.names.name_list()
    model = model or (kept.model if kept else DEFAULT_IMAGE_TEXT_MODEL)
    if Path(model).is_dir():  # a later batch may be added from another folder
        model = str(Path(model).resolve())
    if names is None:
        return kept and replace(kept, model=model)
    return NameList(tuple(read_checklist(Path(names))), model)


class Suggester:
    """Embeds only the names and photos that the store has no embeddings of, and loads the model only for those."""

    def __init__(self, name_list: NameList, device: str, progress: Progress) -> None:
        self.name_list = name_list
        self._device = device
        self._progress = progress

    @cached_property
    def network(self) -> "ImageTextModel":
        from fac.backbone.hardware import choose_hardware
        from fac.backbone.image_text import load_image_text_model

        return load_image_text_model(self.name_list.model, choose_hardware(self._device))

    def check_model(self) -> None:
        """Raise now what loading it would raise later."""
        _ = self.network

    def suggest(self, review: ReviewSession) -> Suggestions:
        store, assignments, model = review.run.store, review.assignments, self.name_list.model
        wanted = list_unnamed(assignments)
        if not wanted:
            return Suggestions(review.run.name, model, [], ["every category has a name, or is junk"])
        before = store.names.embeddings()
        before = before if before and before.model == model else None
        is_seen = np.zeros(len(assignments.hashes), bool)
        is_seen[assignments.rows_of(before.hashes if before else ())] = True
        rows = [row for category in wanted for row in _photos_to_see(review, category, is_seen)]
        if not rows and not np.isin(assignments.categories[is_seen], wanted).any():
            raise FacError(
                "suggestions need photos, and those of the unnamed categories are not there; "
                "if they have moved, run fac relink OLD NEW"
            )

        embeddings = before if before and before.names == self.name_list.names else self._with_names(before)
        by_hash = {assignments.hashes[row].decode(): review.items[row] for row in rows}
        embeddings = self._with_photos(embeddings, by_hash)
        if embeddings is not before:
            store.names.write_embeddings(embeddings)
        found = rank_names(store, assignments)
        without = len(wanted) - len(found)
        notes = [f"no photo of {counted(without, 'category')} could be read"] if without else []
        return Suggestions(review.run.name, model, found, notes)

    def _with_names(self, before: NameEmbeddings | None) -> NameEmbeddings:
        names = self.name_list.names
        captions = list(map(_caption, names))
        captions += [caption for caption in map(_caption, GENERAL_WORDS) if caption not in captions] or [_caption("")]
        embedded = []
        with self._progress("Reading names", len(captions), "names") as advance:
            for block in blocks(len(captions), _AT_ONCE):
                embedded.append(self.network.embed_texts(captions[block]))
                advance(len(captions[block]))
        texts, general = np.split(l2_normalise(np.vstack(embedded)), [len(names)])
        hashes, photos = (before.hashes, before.photos) if before else ((), texts[:0])
        model, inverse_temperature = self.name_list.model, self.network.inverse_temperature
        return NameEmbeddings(model, inverse_temperature, names, texts, general, hashes, photos)

    def _with_photos(self, embeddings: NameEmbeddings, by_hash: dict[str, Item]) -> NameEmbeddings:
        """Add the embeddings of these photos. Those that cannot be read are passed over."""
        items, hashes, photos = list(by_hash.items()), list[str](), []
        with self._progress("Looking at photos", len(items), "images") as advance:
            for block in blocks(len(items), _AT_ONCE):
                opened = {}
                for content, item in items[block]:
                    with suppress(UnreadableImageError):
                        opened[content] = open_image(frame_subject(item) if item.subject else item, _LEAST_SIDE)
                if opened:
                    hashes += opened
                    photos.append(l2_normalise(self.network.embed_images(list(opened.values()))))
                advance(len(items[block]))
        if not photos:
            return embeddings
        return replace(embeddings, hashes=(*embeddings.hashes, *hashes), photos=np.vstack([embeddings.photos, *photos]))


def _photos_to_see(review: ReviewSession, category: int, is_seen: np.ndarray) -> list[int]:
    """Return the category's most typical photos, as many as the model has yet to see. No two are of one burst."""
    structure, groups, members = review.structure(), review.assignments.groups, review.assignments.members(category)
    bursts, chosen = set(groups[members[is_seen[members]]].tolist()), []
    for row in (structure.by_typicality(category) if category in structure.profiles else members).tolist():
        if len(bursts) >= _PHOTOS_A_CATEGORY:
            break
        if groups[row] not in bursts and Path(review.items[row].path).is_file():
            bursts.add(groups[row])
            chosen.append(row)
    return chosen


def _caption(name: str) -> str:
    """Drop the number and underscores of a folder's name, as in ``017.Red_Cardinal``.

    The name alone did better than "a photo of a ...". SigLIP 2 knows only lower case, which its tokeniser leaves to us.
    """
    return re.sub(r"^[0-9]+\.\s*(?=\D)", "", name).replace("_", " ").lower()
