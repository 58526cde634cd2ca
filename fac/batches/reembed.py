"""`fac.reembed`: move a project to another backbone. It gets a new feature space, and goes on there."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from fac.cameras.detection import are_of_fixed_cameras
from fac.compute.dask_workers import connect
from fac.core.classes import FEWEST_CLASSES
from fac.core.devices import device_of_loop
from fac.core.errors import FacError
from fac.core.fingerprints import is_unchanged
from fac.core.progress import Progress, silent
from fac.core.recipe import AdaptSettings, Fit, Recipe
from fac.core.subjects import SUBJECT_COLUMN
from fac.core.text import counted, numbered_names
from fac.core.types import Item, StrPath, distinct_images
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.filling import SpaceFiller, check_views
from fac.extraction.plan import PhotoPlan
from fac.extraction.session_changes import ImportResult
from fac.extraction.subjects import choose_subject_mode
from fac.runs.discover import Discovery, discover, recompute_run
from fac.store.root import DEFAULT_STORE, Store
from fac.store.sessions import SessionFiles
from fac.store.spaces import Space


@dataclass(frozen=True)
class Reembedding:
    intake: ImportResult
    discovery: Discovery


def reembed(
    *,
    store: StrPath = DEFAULT_STORE,
    backbone: str | None = None,
    weights: StrPath | None = None,
    image_size: int | None = None,
    fit: Fit | None = None,
    fixed_camera: bool | None = None,
    adapt: bool | None = None,
    settings: Mapping[str, object] | None = None,
    views: int | None = None,
    keep_tokens: bool = False,
    device: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Reembedding:
    """Embed every batch again, and sort it with the same names, verdicts and numbers. Later commands go on from there.

    The options are those of `extract`, and what is not given stays as it is. With none, the backbone is adapted anew
    if session 0's labels have changed. Every photo must be where the store has it. The old space and its runs are kept.
    """
    root = Store(store)
    root.require_features()
    with connect(scheduler) as workers, root.writing():
        old = root.existing_space(root.space_in_use(None).name)
        recipe = old.origin().recipe
        if recipe is None:
            raise FacError(f"the space {old.name!r} holds imported features, and has no photos to embed again")
        checkpoint = None if weights is None else Path(weights)
        asked = BackboneChoice(backbone, checkpoint, image_size, fit, adapt, settings or {}, fixed_camera, precision)
        choice = _complete_choice(asked, recipe, old)
        loop_device = device_of_loop(device)
        views = max(check_views(views), old.view_count)
        if _matches_choice(old, choice) and old.is_adapted_within(old.session(0).items()):
            root.record_move(old.name, None)
            intake = ImportResult(old.name, str(old.origin()), [], ["the project has these features already"])
            return Reembedding(intake, discover(store=store, space=old.name, device=loop_device, progress=progress))

        _check_photos(root, old)
        new = _choose_new_space(root, choice)
        intake = _copy_sessions(old, SpaceFiller(root, new, choice, views, keep_tokens, device, workers, progress))

        if current := root.current_run:
            found = recompute_run(root, current, space=new, device=loop_device, progress=progress)
            root.make_current(found.run)
        else:
            found = discover(store=store, space=new.name, device=loop_device, progress=progress)
        root.record_move(new.name, None)
    kept = f"the earlier features and runs are kept; fac clean --space {old.name} removes them"
    return Reembedding(replace(intake, notes=[*intake.notes, kept]), found)


def _complete_choice(asked: BackboneChoice, recipe: Recipe, old: Space) -> BackboneChoice:
    """Take what was not asked for from the present space. Another backbone brings its own weights and size."""
    choice = replace(asked, name=asked.name or recipe.backbone)
    if choice.name == recipe.backbone:
        weights = asked.weights or (Path(recipe.weights_path) if recipe.weights_path else None)
        precision = "int8" if asked.precision == "auto" and recipe.precision == "int8" else asked.precision
        choice = replace(choice, weights=weights, image_size=asked.image_size or recipe.image_size, precision=precision)
    if asked.fixed_camera is None and (recipe.fixed_camera or recipe.subjects in ("always", "never")):
        choice = replace(choice, fixed_camera=recipe.subjects != "never")

    has_classes = old.session(0).exists and old.session(0).summary().classes >= FEWEST_CLASSES
    was_adapted = recipe.adaptation is not None or recipe.fixed_camera
    adapt = bool(asked.settings) or (was_adapted and has_classes) if asked.adapt is None else asked.adapt
    usual, used = asdict(AdaptSettings()), asdict(recipe.adaptation.settings) if recipe.adaptation and adapt else {}
    inherited = {f"adapt.{name}": value for name, value in used.items() if value != usual[name] and name != "keep"}
    return replace(
        choice,
        fit=asked.fit or (None if recipe.fixed_camera else recipe.fit),
        adapt=adapt,
        settings=inherited | dict(asked.settings),
    )


def _matches_choice(space: Space, choice: BackboneChoice) -> bool:
    recipe = space.origin().recipe if space.exists else None
    if recipe is None or recipe.fixed_camera or choice.conflict(recipe):
        return False
    if recipe.subjects is None and choice.fixed_camera is None:  # from before format 3, when none were looked for
        whole = [item for item in space.items() if not item.box]
        return not are_of_fixed_cameras(distinct_images(whole))
    return (recipe.subjects or "never") == choose_subject_mode(None, choice.fixed_camera)


def _check_photos(store: Store, space: Space) -> None:
    """Refuse before any work is done, since a project that had lost some photos would pass for whole."""
    numbers = space.numbers()
    finished = store.existing_run(store.current_run)[1].steps if store.current_run else ()
    for number in range(max([len(finished), *numbers])):
        if number not in numbers and not space.session(number).is_removed:
            raise FacError(
                f"session {number} is not in the store; extract it again, or run fac remove --session {number}"
            )
    if not numbers:
        raise FacError("there is no session to embed again; add one with fac add")
    if lost := list(dict.fromkeys(item.path for item in space.items() if not is_unchanged(item))):
        raise FacError(
            f"the store has {counted(len(lost), 'photo')} that cannot be embedded again, having moved or changed, such "
            f"as {lost[0]}; follow them with fac relink OLD NEW, or erase them with fac remove"
        )


def _choose_new_space(store: Store, choice: BackboneChoice) -> Space:
    """Return the space of an interrupted move, if there was one, and otherwise one named after the backbone."""
    if store.moving_to and _matches_choice(store.space(store.moving_to), choice):
        return store.space(store.moving_to)
    if store.moving_to and store.moving_to != store.space_in_use(None).name:
        store.remove_space(store.moving_to)
    stem = re.sub(r"[^\w.+-]+", "-", f"{choice.name}-{choice.image_size or ''}").strip(".+-")[:50]
    return next(space for space in map(store.space, numbered_names(stem, "-")) if not space.folder.exists())


def _copy_sessions(old: Space, filler: SpaceFiller) -> ImportResult:
    """Give the new space the old one's sessions, row for row."""
    new = filler.space
    plans = [_plan_copy(session, new) for session in old.sessions()]
    begin_writing = partial(filler.store.record_move, old.name, new.name)
    notes = filler.resume(plans, begin_writing) if new.exists else filler.create(plans, begin_writing)
    changes = filler.write_sessions(plans, forget_skipped=True)
    if failures := [entry for plan in plans for entry in plan.skipped() if entry not in plan.unread]:
        raise FacError(
            f"{failures[0].path} could not be embedded again ({failures[0].reason}); erase it with fac remove"
        )

    gaps = (number for number in range(max(old.numbers())) if old.session(number).is_removed)
    for key in {*gaps, *(session.key for session in new.sessions() if not old.session(session.key).exists)}:
        new.remove_session(key)
    return filler.summarise(changes, notes + filler.cache_views())


def _plan_copy(session: SessionFiles, new: Space) -> PhotoPlan:
    listed, table = list(map(_forget_subject, session.items())), new.session(session.key)
    added = session.summary().added
    return PhotoPlan(table, listed, session.skipped(), [], session.excluded(), session.listings(), added=added)


def _forget_subject(item: Item) -> Item:
    """Forget the subject that was found in a frame, so that the new space looks for it in its own way."""
    columns = {name: cell for name, cell in item.columns.items() if name != SUBJECT_COLUMN}
    return replace(item, subject="", p_animal=None, columns=columns)
