"""A feature space has one backbone: the first extraction fixes it, and later ones must agree with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fac.core.errors import FacError
from fac.core.types import Item
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.embedder import Embedder
from fac.extraction.filling import assign_subjects
from fac.extraction.plan import PhotoPlan
from fac.extraction.subjects import make_subject_finder
from fac.extraction.views_and_tokens import ViewsAndTokens
from fac.sources.hashing import Map
from fac.store.root import Store
from fac.store.spaces import Origin, Space


def starts_afresh(store: Store, space: Space, choice: BackboneChoice) -> bool:
    """Whether the space takes its backbone from this call. One in use must already have that backbone."""
    if not space.exists:
        if space.sessions():
            raise FacError(f"{space.folder} has lost its space.json; restore it, or extract into another --space")
        return True
    recipe = space.origin().recipe
    if recipe is None:
        raise FacError(f"the space {space.name!r} holds imported features; extract into another --space")
    conflict = choice.conflict(recipe)
    if conflict is None:
        return False
    if space.sessions() or any(run.space == space.name for run in store.runs().values()):
        raise FacError(
            f"the space {space.name!r} holds {recipe}, which {conflict} does not match; "
            "leave that out, move the project with fac reembed, or extract into another --space"
        )
    return True  # a first extraction was interrupted, and is being made differently


def create_space(
    store: Store,
    space: Space,
    plans: Sequence[PhotoPlan],
    choice: BackboneChoice,
    embedder: Embedder,
    extras: ViewsAndTokens,
    begin_writing: Callable[[], None],
    spread: Map | None,
) -> tuple[list[PhotoPlan], list[str]]:
    """Load the chosen backbone, adapt it if session 0 has labels, and record it as the space's.

    Whatever an interrupted extraction left there is removed. Returns the plans, made anew for the empty space and
    with their subjects, and notes on those.
    """
    has_session_0 = any(plan.session.key == 0 for plan in plans)
    adapting = choice.will_adapt(has_session_0=has_session_0, has_labels=bool(_list_labelled(plans)))
    encoder = embedder.open_new(choice, adapt=adapting)

    begin_writing()
    space.clear()
    fresh = [replace(plan, session=space.session(plan.session.key), kept=[]) for plan in plans]
    notes = assign_subjects(
        fresh, space, make_subject_finder(store, space, encoder.recipe, None, embedder.progress, spread)
    )
    if adapting:
        from fac.extraction.adaptation import adapt_once

        tokens = extras.token_folder(store, encoder.recipe) or space.scratch_tokens
        adapt_once(encoder, space, _list_labelled(fresh), choice.adapt_settings(), tokens, embedder.progress)
    else:
        space.write_origin(Origin(encoder.network.width, encoder.recipe))
    return [replace(plan, failures={}) for plan in fresh], notes


def _list_labelled(plans: Sequence[PhotoPlan]) -> list[Item]:
    return [item for plan in plans if plan.session.key == 0 for item in plan.rows() if item.label]
