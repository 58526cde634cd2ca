from collections.abc import Mapping, Sequence
from dataclasses import replace as replaced
from pathlib import Path

from fac.compute.dask_workers import DaskWorkers, connected
from fac.compute.job_array import ArrayJob
from fac.core.errors import FacError
from fac.core.limits import check_images
from fac.core.progress import Progress, silent
from fac.core.recipe import Fit
from fac.core.types import Item, SessionKey, Skipped, StrPath, checked_session, session_title
from fac.extraction.array_share import extract_shard
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.embedder import BackboneSetup, Embedder
from fac.extraction.plan import PhotoPlan, long_frame_notes, still_listed
from fac.extraction.session_changes import ImportResult, SessionChange, describe_change
from fac.extraction.views_and_tokens import checked_views, fill_extras, kept_tokens
from fac.sources.hashing import hash_files
from fac.sources.listing import ClassRole, is_manifest, list_photos
from fac.store.root import DEFAULT_STORE, Store
from fac.store.sessions import Session, donors
from fac.store.spaces import Origin, Space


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
    adapt: bool | None = None,
    settings: Mapping[str, object] | None = None,
    classes: ClassRole | None = None,
    root: StrPath | None = None,
    replace: bool = False,
    views: int | None = None,
    keep_tokens: bool = False,
    device: str = "auto",
    precision: str = "auto",
    scheduler: str | None = None,
    shard: str | None = None,
    progress: Progress = silent,
) -> ImportResult:
    """Embed the new and changed photos of a folder or a CSV manifest, and add them to a session or ``"test"``.

    The first call for a space fixes its backbone, and adapts it if session 0 has labels. ``classes``
    says whether sub-folders are ``"label"``, ``"truth"`` or to ``"ignore"``. A manifest's paths start
    at ``root``, by default its own folder. ``replace`` drops the session's other images.

    ``views`` caches so many augmented views of each image, and ``keep_tokens`` the input of the last
    block, for the methods that train on them. Both then hold for later calls. ``fit="pad"`` shows the
    backbone whole frames, not their central squares.

    The photos are read and embedded by the workers of a Dask ``scheduler``, if one is given. With
    ``shard="I/N"`` only that share is embedded, for a later call without it to add to the session.
    """
    path, home = Path(source), Store(store)
    key = None if session is None else checked_session(session)
    checkpoint, share = None if weights is None else Path(weights), ArrayJob.parse(shard, scheduler)
    choice = BackboneChoice(backbone, checkpoint, image_size, fit, adapt, settings or {})
    adapt_settings, target, view_count = choice.adapt_settings(), home.space(space), checked_views(views)
    setup = BackboneSetup(target.folder.absolute(), checkpoint and checkpoint.absolute(), device, precision)
    listed, closed = list_photos(path, key, classes=classes, root=None if root is None else Path(root))
    for own, items in listed.items():
        check_images(own, len(items))
    if share:
        if _starts_afresh(home, target, choice):
            raise FacError(
                "--shard needs the backbone to be fixed; first extract session 0, or any one photo, without it"
            )
        embedder = Embedder(setup, None, progress)
        return extract_shard(
            home, target, listed, share, embedder, views=view_count, keep_tokens=keep_tokens, progress=progress
        )

    with connected(scheduler) as workers, home.writing_once_there() as begin_writing:
        is_new, embedder = _starts_afresh(home, target, choice), Embedder(setup, workers, progress)
        plans = _plans(target, path, listed, closed, workers, replace=replace, progress=progress)
        for plan in plans:
            plan.check(path, needs_labels=classes in (None, "label"))
        labelled = [item for plan in plans if plan.session.key == 0 for item in plan.rows() if item.label]
        adapting, others = is_new and _will_adapt(choice, labelled, has_session_0=0 in listed), target.sessions()
        if is_new:
            from fac.extraction import embedding

            here = "cpu" if workers and not adapting else device
            encoder = embedder.encoder = embedding.new_encoder(choice, adapt=adapting, device=here, precision=precision)
            begin_writing()
            target.clear()
            plans = [PhotoPlan(target.session(plan.session.key), plan.listed, plan.unread, []) for plan in plans]
            if adapting:
                tokens = kept_tokens(home, encoder.recipe, asked=keep_tokens) or target.scratch_tokens
                embedding.adapt_once(encoder, target, labelled, adapt_settings, tokens, progress)
            else:
                target.describe(Origin(encoder.network.width, encoder.recipe))
        else:
            if any(_unseen(plan, others) for plan in plans):
                embedder.prepare()
            begin_writing()
        recipe = target.origin().recipe
        if recipe and checkpoint and recipe.weights_path != (moved := str(checkpoint.absolute())):
            target.describe(replaced(target.origin(), recipe=replaced(recipe, weights_path=moved)))
        # Rows are copied before any table changes, since a new split may empty the session that holds them.
        for plan in plans:
            for holder, hashes in donors(others + _twins(home, target), plan.lacking()).items():
                plan.session.shards.add(hashes, holder.shards.read(hashes))

        changes, embedded, kept = [], 0, kept_tokens(home, recipe, asked=keep_tokens)
        for plan in plans:
            lacking, title = plan.lacking(), f"Embedding {session_title(plan.session.key)}"
            plan.failures |= (failures := embedder.fill(plan.session.shards, lacking, title, kept=kept))
            embedded += len(lacking) - len(failures)
            changes.append(plan.write(forget_skipped=replace))
        if key is None:
            changes += _drop_unlisted_sessions(target, path, listed)
        notes = [note for plan in plans for note in plan.notes(str(path.resolve()))]
        notes += fill_extras(embedder, target, view_count, kept)
        target.clear_scratch()

    if embedded and recipe and recipe.fit == "crop" and fit is None:
        notes += long_frame_notes([item for plan in plans for item in plan.listed])
    if 0 in listed and not target.adapted_within(target.session(0).items()):
        notes.append(
            "the backbone stays as it was adapted, on an earlier session 0; "
            "to adapt it on this one, extract into another --space"
        )
    return ImportResult(target.name, str(target.origin()), changes, notes, embedded, embedder.hardware)


def _starts_afresh(store: Store, space: Space, choice: BackboneChoice) -> bool:
    """Whether the space takes its backbone from this call. One in use must already have that backbone."""
    if not space.exists:
        if space.sessions():
            raise FacError(f"{space.folder} has lost its space.json; restore it, or extract into another --space")
        return True
    if (recipe := space.origin().recipe) is None:
        raise FacError(f"the space {space.name!r} holds imported features; extract into another --space")
    if (conflict := choice.conflict(recipe)) is None:
        return False
    if space.sessions() or any(run.space == space.name for run in store.runs().values()):
        raise FacError(
            f"the space {space.name!r} holds {recipe}, which {conflict} does not match; "
            "leave that out, or extract into another --space"
        )
    return True  # a first extraction was interrupted, and is being made differently


def _plans(
    space: Space,
    source: Path,
    listed: Mapping[SessionKey, list[Item]],
    closed: list[Skipped],
    workers: DaskWorkers | None,
    *,
    replace: bool,
    progress: Progress,
) -> list[PhotoPlan]:
    rows = {session.key: session.items() for session in space.sessions()}
    seen = [item for items in rows.values() for item in items]
    plans = []
    for key in sorted(listed, key=lambda key: (isinstance(key, str), key)):
        ahead = space.session(key).hashed_ahead()
        hashed, unread = hash_files(
            listed[key], seen + rows.get(key, []) + ahead, progress, workers.map if workers else None
        )
        kept = [] if replace else rows.get(key, [])
        if is_manifest(source):
            kept = still_listed(kept, str(source.resolve()), listed[key])
        plans.append(PhotoPlan(space.session(key), hashed, closed + unread, kept))
        plans[-1].retry_skipped()
    return plans


def _will_adapt(choice: BackboneChoice, labelled: Sequence[Item], *, has_session_0: bool) -> bool:
    if choice.adapt is not False and not has_session_0:
        raise FacError(
            "the backbone is adapted on session 0, which is not there yet; extract it first, or pass --no-adapt"
        )
    if choice.adapt is False and choice.settings:
        raise FacError(f"--set {min(choice.settings)} has no effect with --no-adapt; leave out one of them")
    if not labelled and (choice.adapt or choice.settings):
        raise FacError("the backbone cannot be adapted without labels in session 0; add some, or pass --no-adapt")
    return bool(labelled) and choice.adapt is not False


def _unseen(plan: PhotoPlan, sessions: Sequence[Session]) -> bool:
    lacking = plan.lacking()
    return len(lacking) > sum(map(len, donors(sessions, lacking).values()))


def _twins(store: Store, space: Space) -> list[Session]:
    """The sessions of the other spaces whose backbone gives the same features."""
    alike = (other for other in store.spaces() if other.origin().digest() == space.origin().digest())
    return [session for other in alike if other.name != space.name for session in other.sessions()]


def _drop_unlisted_sessions(
    space: Space, manifest: Path, listed: Mapping[SessionKey, list[Item]]
) -> list[SessionChange]:
    """Take a manifest's rows out of the sessions that it no longer names."""
    changes = []
    for session in space.sessions():
        before = [] if session.key in listed else session.items()
        if (after := still_listed(before, str(manifest.resolve()), [])) != before:
            changes.append(describe_change(session.key, before, after, []))
            if after:
                session.write(after, session.skipped())
            else:
                space.remove_session(session.key)
    return changes
