"""`fac suggest`: which names of a checklist fit each unnamed category, by an image-text model."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from fac.backbone.hardware import choose_hardware
from fac.backbone.image_text import ImageTextModel, load_image_text_model
from fac.backbone.images import UnreadableImageError, open_image
from fac.compute.blocks import blocks
from fac.compute.vectors import l2_normalise, softmax
from fac.core.errors import FacError
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import Item, StrPath
from fac.review.session import ReviewSession
from fac.review.suggestions import NameScores, Suggestion, unnamed
from fac.sources.checklists import read_checklist
from fac.store.root import DEFAULT_STORE

_PHOTOS_A_CATEGORY = 5
_NAMES_KEPT = 10  # for each photo
_AT_ONCE = 16  # photos or names
_LEAST_SIDE = 512  # pixels, to which a large photo may be reduced as it is read


@dataclass(frozen=True)
class Suggestions:
    run: str
    model: str
    suggestions: list[Suggestion]
    notes: list[str]


def suggest(
    names: StrPath,
    *,
    model: str = "google/siglip-base-patch16-224",
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Suggestions:
    """Compare each unnamed category's typical photos with the ``names`` in a file. No name is applied.

    The file is a ``.txt`` with a name a line, or a table with a ``name`` column. ``model`` is a repository or folder in
    the layout of Transformers, or one of OpenCLIP's, as in ``"hf-hub:imageomics/bioclip"``. The report and the review
    page then offer the best names.
    """
    checklist = read_checklist(Path(names))
    hardware = choose_hardware(device)
    review = ReviewSession(store, run)
    assignments = review.assignments
    wanted = unnamed(assignments)
    if not wanted:
        return Suggestions(review.run.name, model, [], ["every category has a name, or is junk"])
    rows = [row for category in wanted for row in _typical_photos(review, category)]
    if not rows:
        raise FacError("suggestions need photos, and those of the unnamed categories are not there; run fac extract")

    network = load_image_text_model(model, hardware.device)
    with torch.inference_mode(), torch.autocast(hardware.device.type, hardware.dtype, hardware.dtype != torch.float32):
        texts = _embedded_names(network, checklist, progress)
        photos = _embedded_photos(network, [review.items[row] for row in rows], progress)
    by_hash = {}
    for position, photo in photos.items():
        shares = softmax(network.inverse_temperature * texts @ photo)
        best = np.argsort(-shares, kind="stable")[:_NAMES_KEPT].tolist()
        by_hash[assignments.hashes[rows[position]].decode()] = {checklist[each]: float(shares[each]) for each in best}
    scores = NameScores(model, tuple(checklist), by_hash)
    scores.save(review.run.store)

    found = scores.suggestions(assignments)
    without = len(wanted) - len(found)
    notes = [f"no photo of {counted(without, 'category')} could be read"] if without else []
    return Suggestions(review.run.name, model, found, notes)


def _typical_photos(review: ReviewSession, category: int) -> list[int]:
    """No two are of one burst."""
    structure, groups = review.structure(), review.assignments.groups
    rows = structure.by_likeness(category) if category in structure.profiles else review.assignments.members(category)
    by_burst: dict[int, int] = {}
    for row in rows.tolist():
        if groups[row] not in by_burst and Path(review.items[row].path).is_file():
            by_burst[groups[row]] = row
        if len(by_burst) == _PHOTOS_A_CATEGORY:
            break
    return list(by_burst.values())


def _caption(name: str) -> str:
    """Without the number and underscores of a folder's name, as in ``017.Red_Cardinal``."""
    words = re.sub(r"^[0-9]+\.\s*(?=\D)", "", name).replace("_", " ")
    return f"a photo of a {words}."


def _embedded_names(network: ImageTextModel, names: Sequence[str], progress: Progress) -> np.ndarray:
    embedded = []
    with progress("Reading names", len(names), "names") as advance:
        for block in blocks(len(names), _AT_ONCE):
            captions = [_caption(name) for name in names[block]]
            embedded.append(network.embed_texts(captions).float().cpu().numpy())
            advance(len(captions))
    return l2_normalise(np.vstack(embedded))


def _embedded_photos(network: ImageTextModel, items: Sequence[Item], progress: Progress) -> dict[int, np.ndarray]:
    """By position, those that can be read."""
    embedded: dict[int, np.ndarray] = {}
    with progress("Looking at photos", len(items), "images") as advance:
        for block in blocks(len(items), _AT_ONCE):
            batch = items[block]
            opened = {}
            for position, item in enumerate(batch, block.start):
                with suppress(UnreadableImageError):
                    opened[position] = open_image(item, _LEAST_SIDE)
            if opened:
                rows = network.embed_images(list(opened.values())).float().cpu().numpy()
                embedded.update(zip(opened, l2_normalise(rows), strict=True))
            advance(len(batch))
    return embedded
