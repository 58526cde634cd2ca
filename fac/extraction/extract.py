"""`fac.extract`: the steps that take photos into a store."""

from collections.abc import Callable, Mapping
from pathlib import Path

from fac.compute.dask_workers import connect
from fac.compute.job_array import ArrayJob
from fac.core.errors import FacError
from fac.core.patch_features import check_whole_frames
from fac.core.progress import Progress, silent
from fac.core.recipe import Fit
from fac.core.types import SessionKey, StrPath, checked_session
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.filling import SpaceFiller, check_views
from fac.extraction.input_warnings import preview_warnings, session_warnings, site_warnings, warn_of_times
from fac.extraction.notes import adaptation_notes, pixel_notes, source_notes
from fac.extraction.plan import PhotoListing, plan_sessions
from fac.extraction.session_changes import ImportResult, leave_gap, write_drafts
from fac.sources.listing import ClassRole, SourceOptions
from fac.store.root import DEFAULT_STORE, Store


def extract(
    source: StrPath,
    session: SessionKey | None = None,
    *,
    store: StrPath = DEFAULT_STORE,
    space: str | None = None,
    backbone: str | None = None,
    weights: StrPath | None = None,
    image_size: int | None = None,
    fit: Fit | None = None,
    fixed_camera: bool | None = None,
    adapt: bool | None = None,
    settings: Mapping[str, object] | None = None,
    classes: ClassRole | None = None,
    root: StrPath | None = None,
    layout: str | None = None,
    threshold: float | None = None,
    replace: bool = False,
    views: int | None = None,
    keep_tokens: bool = False,
    device: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
    shard: str | None = None,
    progress: Progress = silent,
) -> ImportResult:
    """Embed the new and changed photos of a folder or a manifest, and add them to a session or ``"test"``.

    The first call for a space fixes its backbone, and adapts it if session 0 has labels. ``classes``
    says whether sub-folders are ``"label"``, ``"truth"`` or to ``"ignore"``. A manifest's paths start
    at ``root``, by default its own folder. ``replace`` drops the session's other images.

    ``layout``, such as ``"site/label"``, says what each level of sub-folders stands for. MegaDetector's and
    SpeciesNet's files, a Camtrap DP and an EcoTaxa table or archive serve as manifests; ``threshold`` is the least
    confidence of a detection.

    ``views`` caches so many augmented views of each image, and ``keep_tokens`` the input of the last
    block, for the methods that train on them. Both then hold for later calls. ``fit="crop"`` shows the
    backbone only the central square of each photo, as the papers do.

    In the frames of fixed cameras, the animal is found and embedded by itself. Such frames are recognised, unless
    ``fixed_camera`` says whether these are. What the first call says, the space remembers.
    It also remembers ``precision="int8"``, which is faster on a CPU and gives slightly different features.

    The photos are read and embedded by the workers of a Dask ``scheduler``, if one is given. With
    ``shard="I/N"`` only that share is embedded, for a later call without it to add to the session.
    """
    feature_store = Store(store)
    key = None if session is None else checked_session(session)
    job = ArrayJob.parse(shard, scheduler)
    checkpoint = None if weights is None else Path(weights)
    target = feature_store.space_in_use(space)
    choice = BackboneChoice(backbone, checkpoint, image_size, fit, adapt, settings or {}, fixed_camera, precision)
    views = check_views(views)
    listing = PhotoListing(Path(source), key, classes, SourceOptions(root, layout, threshold))
    if target.has_patch_features:
        _check_for_patch_features(listing, job, wants_views_or_tokens=bool(views or keep_tokens))

    with connect(scheduler) as workers:
        filler = SpaceFiller(feature_store, target, choice, views, keep_tokens, device, workers, progress)
        if job:
            return filler.summarise([], filler.embed_shard(listing.sessions, job))
        with feature_store.writing_once_there() as begin_writing:
            return _add_listing(listing, filler, begin_writing, replace=replace)


def _add_listing(
    listing: PhotoListing, filler: SpaceFiller, begin_writing: Callable[[], None], *, replace: bool
) -> ImportResult:
    # Plan what each session takes.
    space, is_new = filler.space, filler.starts_afresh()
    plans, edited = plan_sessions(space, listing, filler.spread, replace=replace, progress=filler.progress)
    notes = [note for plan in plans for note in plan.notes]
    if listing.key is not None and plans[0].has_nothing_new:
        leave_gap(space, listing.key)
        plans = []
        if not edited:
            return filler.summarise([], notes)

    # Open or adapt the backbone, embed the photos, and write each session's table.
    notes += filler.create(plans, begin_writing) if is_new else filler.resume(plans, begin_writing)
    changes = filler.write_sessions(plans, forget_skipped=replace)
    changes += write_drafts(edited)

    written = [change.session for change in changes if change.images]
    listed = [item for plan in plans for item in plan.listed]
    notes += source_notes(listing, plans)
    notes += session_warnings(space, written)
    notes += filler.cache_views()
    if listing.is_of_class_folders and plans:
        notes += preview_warnings(plans[0].session.key, listed)
    notes += site_warnings(listed) + warn_of_times(listed)
    if filler.embedded:
        notes += pixel_notes(space.recipe(), listed)
    notes += adaptation_notes(space, written)
    return filler.summarise(changes, notes)


def _check_for_patch_features(listing: PhotoListing, job: ArrayJob | None, *, wants_views_or_tokens: bool) -> None:
    if wants_views_or_tokens:
        raise FacError(
            "this space has no views or tokens; run fac reembed first, or leave out --views and --keep-tokens"
        )
    if job:
        raise FacError("this space's frames are embedded together, so --shard cannot part them; run fac reembed first")
    check_whole_frames(item for items in listing.sessions.values() for item in items)
