"""Finding what a removal takes, before anything is changed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fac.core.errors import FacError
from fac.core.progress import Progress
from fac.core.text import counted
from fac.core.types import TEST, Item, SessionKey, StrPath, session_title
from fac.sources.folders import list_folder
from fac.sources.hashing import hash_files
from fac.store.removal import is_under, spellings_of
from fac.store.root import Store
from fac.store.runs import Run
from fac.store.spaces import Space


@dataclass
class RemovalPlan:
    session: SessionKey | None = None  # None where photos are erased
    spaces: list[str] = field(default_factory=list)  # that lose the session
    paths: tuple[str, ...] = ()
    hashes: set[str] = field(default_factory=set)  # of the images that no session will have
    items: dict[tuple[SessionKey, str], Item] = field(default_factory=dict)  # by session and id
    copies: int = 0  # among those, that lie elsewhere
    sites: set[str] = field(default_factory=set)

    @property
    def sessions(self) -> list[int | str]:
        keys = {key for key, _ in self.items} | ({self.session} if self.session is not None else set())
        return sorted(keys, key=lambda key: (key == TEST, key))

    def first_affected_step(self, store: Store, run: Run) -> int | None:
        """Find the first of a run's results that rests on these images, if any does."""
        for number, step in enumerate(run.steps):
            if self.session is None and not step.is_gap:
                with suppress(FacError):  # a result that cannot be read counts as affected
                    if self.hashes.isdisjoint(store.results.hashes(step)):
                        continue
                return number
            if number == self.session and run.space in self.spaces and not step.is_gap:
                return number
        return None

    def question(self) -> str:
        images = counted(len(self.items), "image")
        if self.session is not None:
            return f"Take {session_title(self.session)}, with its {images}, out of the store?"
        copies = f", including {counted(self.copies, 'copy')} from other places" if self.copies else ""
        return f"Erase {images} from the store{copies}, with all decisions about them? This cannot be undone."

    def notes(self, store: Store) -> list[str]:
        """Tell the user what else the removal takes, and what it cannot reach."""
        notes = []
        if self.copies:
            notes.append(f"that includes {counted(self.copies, 'copy')} that the store had from other places")
        if self.session is None:
            notes.append(
                "the photos themselves are not touched, and nor are exports, reports, models and copies of the store "
                "that were made before; adding the photos again would bring them back"
            )
        if any(key == 0 and item.label for (key, _), item in self.items.items()):
            spaces = (space for space in store.spaces() if self.session is None or space.name in self.spaces)
            if adapted := [space.name for space in spaces if space.adaptation()]:
                notes.append(
                    f"the backbone's weights in the space {' and '.join(adapted)} were adapted on some of these "
                    "photos, and stay so; fac reembed adapts them anew, and fac clean --space then removes the old ones"
                )
        return notes


def plan_session_removal(store: Store, space: Space, key: SessionKey) -> RemovalPlan:
    """Plan to take a session out of each space in which it has the same images, as it does after `reembed`."""
    table = space.session(key)
    is_finished = any(run.space == space.name and key != TEST and key < len(run.steps) for run in store.runs().values())
    if not (table.folder.exists() or is_finished):
        title = session_title(key).removeprefix("the ")
        raise FacError(f"there is no {title} to remove; fac status lists the sessions")
    items = table.items() or table.excluded()
    own = {item.hash for item in items}
    plan = RemovalPlan(key, [space.name], items={(key, item.id): item for item in items}, hashes=set(own))
    for other in store.spaces():
        for session in other.sessions():
            hashes = {item.hash for item in session.items()}
            if session.key != key or (other.name != space.name and not hashes <= own):
                plan.hashes -= hashes
            elif other.name != space.name:
                plan.spaces.append(other.name)
    return plan


def plan_erasure(store: Store, places: Sequence[StrPath], progress: Progress, *, may_be_gone: bool) -> RemovalPlan:
    """Plan to erase photos, which are known by where they were, and by their content if they are still there."""
    spellings = {place: spellings_of(Path(place)) for place in places}
    paths = set().union(*spellings.values())
    listed = [
        (space, session.key, item)
        for space in store.spaces()
        for session in space.sessions()
        for item in (*session.items(), *session.excluded())
    ]
    named = [item for _, _, item in listed if is_under(item.path or item.source, paths)]
    for place, own in spellings.items():
        if not (may_be_gone or Path(place).exists() or any(is_under(item.path or item.source, own) for item in named)):
            raise FacError(f"{place} does not exist, and the store has no photo from there; check the path")
    on_disk, _ = hash_files([item for place in places for item in _list_files(Path(place))], named, progress)

    plan = RemovalPlan(paths=tuple(sorted(paths)), hashes={item.hash for item in (*named, *on_disk)} - {""})
    for space, key, item in listed:
        if item.hash in plan.hashes or is_under(item.path, paths):
            plan.items[key, item.id] = item
            plan.sites |= {item.site} if item.subject or space.has_patch_features else set()
    plan.hashes |= _find_earlier_versions(store, plan) - {item.hash for _, _, item in listed}
    plan.copies = sum(not is_under(item.path or item.source, paths) for item in plan.items.values())
    return plan


def _find_earlier_versions(store: Store, plan: RemovalPlan) -> set[str]:
    """Find the hashes that runs have under the same ids, as they do of a photo that has since been edited."""
    sessions, hashes = {key for key, _ in plan.items}, set()
    for run in store.runs().values():
        for number, step in enumerate(run.steps):
            with suppress(FacError):
                images = store.results.images(step) if number in sessions and not step.is_gap else []
                hashes |= {content for image, content in images if (number, image) in plan.items}
    return hashes


def _list_files(path: Path) -> Iterator[Item]:
    if path.is_file():
        yield Item(path.name, str(path.parent.resolve() / path.name))
    elif path.is_dir():
        with suppress(FacError):  # it has no photos
            yield from list_folder(path)[0]
