"""What an extraction that went well still has to tell the user."""

from collections.abc import Collection, Iterator, Sequence

from fac.backbone.images import read_aspect_ratio, read_bit_depth
from fac.cameras.detection import are_of_fixed_cameras
from fac.core.recipe import Recipe
from fac.core.text import counted
from fac.core.types import Item, SessionKey, advise_replace, distinct_images, session_title
from fac.extraction.plan import PhotoListing, PhotoPlan
from fac.extraction.session_changes import find_reused_paths
from fac.store.spaces import Space

# Both are round numbers.
_SAMPLE_SIZE = 40  # at most so many headers are read
_NOTABLE_SHARE = 0.25  # of long frames among them


def source_notes(listing: PhotoListing, plans: Sequence[PhotoPlan]) -> Iterator[str]:
    """Tell of rows whose files are gone, and of file names that a second card has used again."""
    source = str(listing.source.resolve())
    for plan in plans:
        title, advice = session_title(plan.session.key), advise_replace(plan.session.key)
        present = {item.path for item in (*plan.listed, *listing.excluded[plan.session.key])}
        if gone := sum(item.source == source and item.path not in present for item in plan.rows()):
            yield f"{title} keeps {counted(gone, 'image')} that can no longer be read; to drop them, {advice}"
        if reused := find_reused_paths(plan.kept, plan.listed):
            yield (
                f"{title} had other photos under {counted(len(reused), 'path')} of these, as from an "
                f"earlier memory card, so it keeps both; if they are edits, {advice}"
            )


def pixel_notes(recipe: Recipe, items: Sequence[Item]) -> Iterator[str]:
    """Tell, from an even sample, of images that the backbone may not have seen as the user would wish."""
    sample = items[:: len(items) // _SAMPLE_SIZE + 1]
    if depths := [bits for bits in map(read_bit_depth, sample) if 0 < bits < 16]:
        yield (
            f"some 16-bit files have no value above {2 ** max(depths) - 1:,}, and were brightened as {max(depths)}-bit "
            "data; if they are dark scenes, save them with 8 bits"
        )
    if recipe.subjects:  # only a space from before format 3 has none, and it goes on embedding as it always has
        return
    if recipe.fixed_camera or are_of_fixed_cameras(distinct_images(item for item in items if not item.box)):
        yield "these photos come from fixed cameras; to have the animal found in each frame, run fac reembed"
    elif recipe.fit == "crop":
        share = sum(read_aspect_ratio(item) >= 2 for item in sample) / len(sample)
        if share >= _NOTABLE_SHARE:
            yield (
                f"about {share:.0%} of these images are at least twice as long as they are wide, and the backbone "
                "sees only their central squares; to show it all of each, run fac reembed --fit auto"
            )


def adaptation_notes(space: Space, keys: Collection[SessionKey]) -> Iterator[str]:
    """Tell of a session 0 that is no longer the one that the backbone was adapted on."""
    if 0 in keys and not space.is_adapted_within(space.session(0).items()):
        yield "the backbone stays as it was adapted, on an earlier session 0; to adapt it on this one, run fac reembed"
