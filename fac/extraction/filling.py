"""Filling a feature space with photos: its backbone, the subjects of their frames, their features, views and tokens."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fac.compute.blocks import blocks
from fac.compute.dask_workers import DaskWorkers
from fac.compute.job_array import ArrayJob
from fac.core.arrays import MOST_VIEWS
from fac.core.errors import FacError
from fac.core.patch_features import with_subjects
from fac.core.progress import Progress
from fac.core.recipe import Recipe
from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey, session_title
from fac.extraction.backbone_choice import BackboneChoice
from fac.extraction.embedder import BackboneSetup, Embedder
from fac.extraction.plan import PhotoPlan
from fac.extraction.session_changes import ImportResult, SessionChange
from fac.extraction.subjects import SubjectFinder, make_subject_finder
from fac.sources.bursts import group_bursts
from fac.sources.hashing import hash_files
from fac.store.root import Store
from fac.store.sessions import find_features
from fac.store.shards import has_tokens, token_shards
from fac.store.spaces import Origin, Space


class SpaceFiller:
    """Carries out the plans of `extract` or `reembed`: `create` or `resume`, then `write_sessions` and `cache_views`.

    ``views`` and ``keep_tokens`` are the options of those names. What an earlier call asked for is kept up as well.
    """

    def __init__(
        self,
        store: Store,
        space: Space,
        choice: BackboneChoice,
        views: int,
        keep_tokens: bool,
        device: str,
        workers: DaskWorkers | None,
        progress: Progress,
    ) -> None:
        self.store = store
        self.space = space
        self.progress = progress
        self.spread = workers.map if workers else None
        self.embedded = 0  # images that have gone through the backbone
        self._choice = choice
        self._views = views
        self._keep_tokens = keep_tokens
        weights = choice.weights and choice.weights.absolute()
        setup = BackboneSetup(space.folder.absolute(), weights, device, choice.precision)
        self._embedder = Embedder(setup, workers, progress)

    def starts_afresh(self) -> bool:
        """Whether the space takes its backbone from this call. One in use must already have that backbone."""
        space = self.space
        if not space.exists:
            if space.sessions():
                raise FacError(f"{space.folder} has lost its space.json; restore it, or extract into another --space")
            return True
        recipe = space.origin().recipe
        if recipe is None:
            raise FacError(f"the space {space.name!r} holds imported features; extract into another --space")
        conflict = self._choice.conflict(recipe)
        if conflict is None:
            return False
        if space.sessions() or any(run.space == space.name for run in self.store.runs().values()):
            raise FacError(
                f"the space {space.name!r} holds {recipe}, which {conflict} does not match; "
                "leave that out, move the project with fac reembed, or extract into another --space"
            )
        return True  # a first extraction was interrupted, and is being made differently

    def create(self, plans: Sequence[PhotoPlan], begin_writing: Callable[[], None]) -> list[str]:
        """Load the chosen backbone, adapt it if session 0 has labels, and record it as the space's. Returns notes.

        Whatever an interrupted extraction left there is removed. Nothing is written until the backbone has loaded,
        so bad options leave no trace.
        """
        space, choice = self.space, self._choice
        has_session_0 = any(plan.session.key == 0 for plan in plans)
        classes = len({item.label for item in _list_labelled(plans)})
        adapting = choice.will_adapt(has_session_0=has_session_0, classes=classes)
        encoder = self._embedder.open_new(choice, adapt=adapting)

        begin_writing()
        space.clear()
        for plan in plans:
            plan.session, plan.kept = space.session(plan.session.key), []
        notes = self._assign_subjects(plans, encoder.recipe)
        if adapting:
            from fac.extraction.adaptation import adapt_once

            tokens = self._token_folder(encoder.recipe) or space.scratch_tokens
            adapt_once(encoder, space, _list_labelled(plans), choice.adapt_settings(), tokens, self.progress)
        else:
            space.write_origin(Origin(encoder.network.width, encoder.recipe))
        for plan in plans:
            plan.failures = {}
        return notes

    def resume(self, plans: Sequence[PhotoPlan], begin_writing: Callable[[], None]) -> list[str]:
        """Do as `create` for a space that has its backbone. It is loaded only if some photo needs it here."""
        space = self.space
        lacking = [item for plan in plans for item in plan.lacking()]
        if not self.spread and not space.holds(lacking).all():
            self._embedder.open_stored()
        begin_writing()
        if not space.adapted_on_path.exists():  # of an earlier format, whose session 0 may be about to change
            space.record_adapted_on(space.adapted_on())
        return self._assign_subjects(plans, space.recipe())

    def write_sessions(self, plans: Sequence[PhotoPlan], *, forget_skipped: bool) -> list[SessionChange]:
        """Copy the features that the store has, and embed the rest.

        A session's table is written after its features, so an interruption leaves no row without them.
        """
        self.space.record_moved_weights(self._choice.weights)
        self._reuse_features(plans)  # before any table is written, since a new split may empty a session
        kept_tokens = self._token_folder(self.space.recipe())
        changes = []
        for plan in plans:
            lacking = plan.lacking()
            title = f"Embedding {session_title(plan.session.key)}"
            failures = self._embedder.fill(plan.session.shards, lacking, title, kept_tokens=kept_tokens)
            plan.failures |= failures
            self.embedded += len(lacking) - len(failures)
            if self.space.has_patch_features:
                plan.listed = _read_patch_boxes(plan)
            changes.append(plan.write(forget_skipped=forget_skipped))
        return changes

    def cache_views(self) -> list[str]:
        """Cache the augmented views and the tokens that any session lacks, and return notes. Test images need no views.

        This is the last use of the tokens that were kept for adapting, so those are deleted.
        """
        space, fill = self.space, self._embedder.fill
        views, kept_tokens = max(self._views, space.view_count), self._token_folder(space.recipe())
        sessions = space.sessions() if views or kept_tokens else []
        listed = [(session.key, item) for session in sessions for item in session.items()]
        tried: set[str] = set()
        failures: dict[str, str] = {}
        for view in range(views + 1):  # view 0 is the plain image, whose features are in its session
            items = [item for key, item in listed if key != TEST or view == 0]
            title = f"Embedding view {view}" if view else "Caching tokens"
            no_tokens = token_shards(kept_tokens, space.recipe(), view).lacking(items) if kept_tokens else []
            no_features = space.view(view).lacking(items) if view else []
            failures |= fill(None, no_tokens, title, view=view, kept_tokens=kept_tokens)
            failures |= fill(space.view(view), no_features, title, view=view, kept_tokens=kept_tokens)
            tried.update(item.hash for item in no_tokens + no_features)
        space.clear_scratch()

        notes = []
        if cached := tried - failures.keys():
            notes.append(f"cached the views or tokens of {counted(len(cached), 'image')}")
        if failures:
            reason = next(iter(failures.values()))
            notes.append(f"the views or tokens of {counted(len(failures), 'image')} are missing ({reason})")
        return notes

    def embed_shard(self, sessions: Mapping[SessionKey, list[Item]], job: ArrayJob) -> list[str]:
        """Embed the share of one job of an array, and leave the tables to a last call without ``--shard``.

        It takes no lock, since it only adds files under names of their own, and any job's background will serve.
        """
        space, fill = self.space, self._embedder.fill
        if self.starts_afresh():
            raise FacError(
                "--shard needs the backbone to be fixed; first extract session 0, or any one photo, without it"
            )
        kept_tokens, finder = self._token_folder(space.recipe()), self._make_finder(space.recipe())
        unread = 0
        for key, items in sessions.items():
            session = space.session(key)
            hashed, skipped = hash_files(job.take_share(items), session.items() + session.read_hashed(), self.progress)
            (hashed,) = finder.find([group_bursts(hashed, fixed_camera=False)])
            session.save_hashed(hashed)

            lacking = session.shards.lacking(hashed)
            failures = fill(session.shards, lacking, f"Embedding {session_title(key)}", kept_tokens=kept_tokens)
            self.embedded += len(lacking) - len(failures)
            unread += len(skipped) + len(failures)

            views = 0 if key == TEST else max(self._views, space.view_count)
            for view in range(1, views + 1):
                lacking = space.view(view).lacking(item for item in hashed if item.hash not in failures)
                fill(space.view(view), lacking, f"Embedding view {view}", view=view, kept_tokens=kept_tokens)

        for site, scenes in finder.renewed.items():
            space.backgrounds.write(site, scenes)
        notes = finder.notes + ([f"{counted(unread, 'file')} could not be read"] if unread else [])
        return [*notes, f"shard {job} is done; once all are, run the same command without --shard to add their images"]

    def summarise(self, changes: list[SessionChange], notes: list[str]) -> ImportResult:
        space = self.space
        return ImportResult(space.name, str(space.origin()), changes, notes, self.embedded, self._embedder.hardware)

    def _make_finder(self, recipe: Recipe) -> SubjectFinder:
        fixed_camera = self._choice.fixed_camera
        return make_subject_finder(self.store, self.space, recipe, fixed_camera, self.progress, self.spread)

    def _assign_subjects(self, plans: Sequence[PhotoPlan], recipe: Recipe) -> list[str]:
        """Find the animal in the listed frames of fixed cameras, and return notes.

        The boxes are recorded before anything is embedded, so that an interrupted call goes on with the same ones.
        """
        finder = self._make_finder(recipe)
        processed = set(finder.processed)
        for plan, items in zip(plans, finder.find([plan.listed for plan in plans]), strict=True):
            plan.listed = items
            if searched := [item for item in items if item.subject and item.hash not in processed]:
                plan.session.shards.drop({item.hash for item in searched})  # left by rows that were dropped
                plan.session.save_hashed(searched)
        for key, scenes in finder.renewed.items():
            self.space.backgrounds.write(key, scenes)
        return finder.notes

    def _reuse_features(self, plans: Sequence[PhotoPlan]) -> None:
        """Copy features from the space's sessions, and from other spaces whose backbone gives the same ones."""
        holders = self.space.sessions()
        origin = self.space.origin().digest()
        for other in self.store.spaces():
            if other.origin().digest() == origin and other.name != self.space.name:
                holders += other.sessions()
        for plan in plans:
            for holder, hashes in find_features(holders, plan.lacking()).items():
                plan.session.shards.add(hashes, holder.shards.read(hashes))

    def _token_folder(self, recipe: Recipe) -> Path | None:
        """Return where tokens are kept, if they are asked for or the store has some of this backbone already."""
        return self.store.tokens if self._keep_tokens or has_tokens(self.store.tokens, recipe) else None


def check_views(views: int | None) -> int:
    """Return the number of augmented views that the option asks for."""
    if views is not None and views not in range(MOST_VIEWS + 1):
        raise FacError(f"the number of views cannot be {views!r}; give 0 to {MOST_VIEWS}")
    return views or 0


def _list_labelled(plans: Sequence[PhotoPlan]) -> list[Item]:
    return [item for plan in plans if plan.session.key == 0 for item in plan.rows() if item.label]


def _read_patch_boxes(plan: PhotoPlan) -> list[Item]:
    """Return the listed frames with the boxes that their features hold, in a space of format 2."""
    embedded = [item for item in plan.listed if item.hash not in plan.failures]
    items = [item for item in plan.listed if item.hash in plan.failures]
    for block in blocks(len(embedded), 16_384):  # a round number that bounds the features in memory
        items += with_subjects(embedded[block], plan.session.features(embedded[block]))
    return items
