"""What an extraction that went well still has to tell the user."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fac.backbone.images import bits_in_use, elongation
from fac.cameras.detection import are_of_fixed_cameras
from fac.core.recipe import Recipe
from fac.core.text import counted
from fac.core.types import Item, distinct_images, session_title, with_replace
from fac.extraction.plan import PhotoListing, PhotoPlan
from fac.extraction.session_changes import on_another_card
from fac.store.spaces import Space

# Both are round numbers.
_MEASURED_FRAMES = 40  # at most so many headers are read
_NOTABLE_SHARE = 0.25  # of long frames among them


def unreadable_notes(plans: Sequence[PhotoPlan], source: Path) -> list[str]:
    """On rows that came from ``source`` earlier, and whose files it no longer has."""
    origin = str(source.resolve())
    notes = []
    for plan in plans:
        present = {item.path for item in plan.listed}
        if gone := sum(item.source == origin and item.path not in present for item in plan.rows()):
            notes.append(
                f"{session_title(plan.session.key)} keeps {counted(gone, 'image')} that can no longer be read; "
                f"to drop them, {with_replace(plan.session.key)}"
            )
    return notes


def earlier_space_notes(recipe: Recipe, plans: Sequence[PhotoPlan]) -> list[str]:
    """For a space from before format 3, which goes on embedding photos as it always has."""
    whole = distinct_images(item for plan in plans for item in plan.listed if not item.box)
    if recipe.fixed_camera or are_of_fixed_cameras(whole):
        return ["these photos come from fixed cameras; to have the animal found in each frame, run fac reembed"]
    sample = _sample(plans)
    share = sum(elongation(item) >= 2 for item in sample) / max(len(sample), 1)
    if recipe.fit != "crop" or share < _NOTABLE_SHARE:
        return []
    return [
        f"about {share:.0%} of these images are at least twice as long as they are wide, and the backbone "
        "sees only their central squares; to show it all of each, run fac reembed --fit auto"
    ]


def depth_notes(plans: Sequence[PhotoPlan]) -> list[str]:
    """On 16-bit files that seem to hold fewer bits, judged by an even sample."""
    depths = [bits for bits in map(bits_in_use, _sample(plans)) if 0 < bits < 16]
    if not depths:
        return []
    return [
        f"some 16-bit files have no value above {2 ** max(depths) - 1:,}, and were brightened as {max(depths)}-bit "
        "data; if they are dark scenes, save them with 8 bits"
    ]


def _sample(plans: Sequence[PhotoPlan]) -> list[Item]:
    items = [item for plan in plans for item in plan.listed]
    return items[:: len(items) // _MEASURED_FRAMES + 1]


def apart_notes(listing: PhotoListing) -> list[str]:
    kinds = Counter(item.apart for items in listing.apart.values() for item in items)
    tally = ", ".join(f"{number:,} {kind}" for kind, number in sorted(kinds.items()))
    return [f"kept {counted(kinds.total(), 'frame')} apart ({tally}); only exports list them"] if kinds else []


def other_card_notes(plans: Sequence[PhotoPlan]) -> list[str]:
    """On a source that has other photos under the names of the session's own."""
    return [
        f"{session_title(plan.session.key)} had other photos under {counted(len(others), 'path')} of these, as from an "
        f"earlier memory card, so it keeps both; if they are edits, {with_replace(plan.session.key)}"
        for plan in plans
        if (others := on_another_card(plan.kept, plan.listed))
    ]


def adaptation_notes(space: Space, listing: PhotoListing) -> list[str]:
    """On a session 0 that is no longer the one that the backbone was adapted on."""
    if 0 not in listing.sessions or space.adapted_within(space.session(0).items()):
        return []
    return ["the backbone stays as it was adapted, on an earlier session 0; to adapt it on this one, run fac reembed"]
