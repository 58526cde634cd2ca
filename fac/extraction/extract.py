"""`fac.extract`: the steps that take photos into a store."""

from collections.abc import Mapping
from pathlib import Path

from fac.compute.dask_workers import connected
from fac.compute.job_array import ArrayJob
from fac.core.errors import FacError
from fac.core.patch_features import check_whole_frames
from fac.core.progress import Progress, silent
from fac.core.recipe import Fit
from fac.core.text import counted
from fac.core.types import TEST, SessionKey, StrPath, checked_session, session_title
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.embedder import BackboneSetup, Embedder, find_uncached
from fac.extraction.filling import assign_subjects, embed_and_write, needs_backbone, reuse_features
from fac.extraction.input_warnings import preview_warnings, session_warnings, site_warnings, time_warnings
from fac.extraction.notes import adaptation_notes, pixel_notes, source_notes
from fac.extraction.plan import PhotoListing, plan_sessions
from fac.extraction.session_changes import ImportResult, leave_gap, rewrite_session
from fac.extraction.space_backbone import create_space, starts_afresh
from fac.extraction.subjects import make_subject_finder
from fac.extraction.views_and_tokens import ViewsAndTokens, cache_views_and_tokens
from fac.sources.bursts import group_bursts
from fac.sources.hashing import hash_files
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
    # Check the options, and list the photos.
    feature_store = Store(store)
    key = None if session is None else checked_session(session)
    job = ArrayJob.parse(shard, scheduler)
    checkpoint = None if weights is None else Path(weights)
    choice = BackboneChoice(backbone, checkpoint, image_size, fit, adapt, settings or {}, fixed_camera, precision)
    target = feature_store.space_in_use(space)
    extras = ViewsAndTokens.parse(views, keep_tokens)
    setup = BackboneSetup(target.folder.absolute(), checkpoint and checkpoint.absolute(), device, precision)
    listing = PhotoListing(Path(source), key, classes, SourceOptions(root, layout, threshold))
    if target.has_patch_features:
        _check_for_patch_features(listing, extras, job)
    if job:
        return _embed_shard(feature_store, listing, job, choice, Embedder(setup, None, progress), extras)

    with connected(scheduler) as workers, feature_store.writing_once_there() as begin_writing:
        # Plan what each session takes.
        spread = workers.map if workers else None
        is_new = starts_afresh(feature_store, target, choice)
        plans, edited = plan_sessions(target, listing, spread, replace=replace, progress=progress)
        notes = [note for plan in plans for note in plan.notes]
        if key is not None and plans[0].has_nothing_new:
            leave_gap(target, key)
            plans = []
            if not edited:
                return ImportResult(target.name, str(target.origin()), [], notes)
        earlier_sessions = target.sessions()

        # Open or adapt the backbone. Nothing is written until it has loaded, so bad options leave no trace.
        embedder = Embedder(setup, workers, progress)
        if is_new:
            plans, found = create_space(feature_store, target, plans, choice, embedder, extras, begin_writing, spread)
            notes += found
        else:
            if not workers and needs_backbone(plans, earlier_sessions):
                embedder.open_stored()
            begin_writing()
            if not target.adapted_on_path.exists():  # of an earlier format, whose session 0 may be about to change
                target.record_adapted_on(target.adapted_on())
            finder = make_subject_finder(feature_store, target, target.recipe(), fixed_camera, progress, spread)
            notes += assign_subjects(plans, target, finder)
        target.record_moved_weights(checkpoint)

        # Reuse before any table is written, since a new split may empty the session that holds the features.
        reuse_features(feature_store, target, plans, earlier_sessions)

        # Embed the rest, and write each session's table.
        kept_tokens = extras.token_folder(feature_store, target.recipe())
        changes, embedded = embed_and_write(plans, embedder, kept_tokens, forget_skipped=replace)
        changes += [rewrite_session(target, number, rows) for number, rows in edited.items()]
        written = [change.session for change in changes if change.images]
        notes += source_notes(listing, plans)
        notes += session_warnings(target, written)
        notes += cache_views_and_tokens(embedder, target, extras.views, kept_tokens)
        target.clear_scratch()

    listed = [item for plan in plans for item in plan.listed]
    if listing.source.is_dir() and not layout:
        notes += preview_warnings(plans[0].session.key, listed)
    notes += site_warnings(listed) + time_warnings(listed)
    if embedded:
        notes += pixel_notes(target.recipe(), listed)
    notes += adaptation_notes(target, written)
    return ImportResult(target.name, str(target.origin()), changes, notes, embedded, embedder.hardware)


def _embed_shard(
    store: Store,
    listing: PhotoListing,
    job: ArrayJob,
    choice: BackboneChoice,
    embedder: Embedder,
    extras: ViewsAndTokens,
) -> ImportResult:
    """Embed the share of one job of an array, and leave the tables to a last call without ``--shard``.

    It takes no lock, since it only adds files under names of their own, and any job's background will serve.
    """
    space = embedder.space
    if starts_afresh(store, space, choice):
        raise FacError("--shard needs the backbone to be fixed; first extract session 0, or any one photo, without it")
    kept_tokens = extras.token_folder(store, space.recipe())
    finder = make_subject_finder(store, space, space.recipe(), choice.fixed_camera, embedder.progress, None)
    embedded = unread = 0
    for key, items in listing.sessions.items():
        session = space.session(key)
        hashed, skipped = hash_files(job.of(items), session.items() + session.read_hashed(), embedder.progress)
        (hashed,) = finder.find([group_bursts(hashed, fixed_camera=False)])
        session.save_hashed(hashed)

        lacking = find_uncached(hashed, session.shards)
        failures = embedder.fill(session.shards, lacking, f"Embedding {session_title(key)}", kept_tokens=kept_tokens)
        embedded += len(lacking) - len(failures)
        unread += len(skipped) + len(failures)

        views = 0 if key == TEST else max(extras.views, space.view_count)
        for view in range(1, views + 1):
            lacking = find_uncached((item for item in hashed if item.hash not in failures), space.view(view))
            embedder.fill(space.view(view), lacking, f"Embedding view {view}", view=view, kept_tokens=kept_tokens)

    for site, scenes in finder.renewed.items():
        space.backgrounds.write(site, scenes)
    notes = finder.notes + ([f"{counted(unread, 'file')} could not be read"] if unread else [])
    notes.append(f"shard {job} is done; once all are, run the same command without --shard to add their images")
    return ImportResult(space.name, str(space.origin()), [], notes, embedded, embedder.hardware)


def _check_for_patch_features(listing: PhotoListing, extras: ViewsAndTokens, job: ArrayJob | None) -> None:
    if extras.views or extras.keep_tokens:
        raise FacError(
            "this space has no views or tokens; run fac reembed first, or leave out --views and --keep-tokens"
        )
    if job:
        raise FacError("this space's frames are embedded together, so --shard cannot part them; run fac reembed first")
    check_whole_frames(item for items in listing.sessions.values() for item in items)
