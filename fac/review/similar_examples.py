"""From the paths and ids that a search was given to the images that they mean."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fac.core.errors import FacError
from fac.core.fingerprints import is_unchanged
from fac.core.types import Item, SessionKey, Skipped, StrPath, session_title
from fac.sources.listing import list_all_photos
from fac.store.removal import is_under, spellings_of
from fac.store.spaces import Space

Stored = tuple[SessionKey, Item]


@dataclass
class Examples:
    stored: list[Stored] = field(default_factory=list)
    unstored: list[Item] = field(default_factory=list)  # which have to be embedded


def find_examples(space: Space, given: Sequence[StrPath], session: SessionKey | None) -> Examples:
    """A path means all that the store has from there, such as each box of a frame, even if the file has gone."""
    listed = [(table.key, item) for table in space.sessions() for item in table.items()]
    in_session = [(key, item) for key, item in listed if session in (None, key)]
    examples = Examples()
    for example in given:
        path = Path(example)
        with_id = [(key, item) for key, item in in_session if item.id == str(example)]
        if with_id and (session is not None or not path.is_file()):
            if len(with_id) > 1:
                places = " and ".join(session_title(key) for key, _ in with_id[:2])
                raise FacError(f"{places} each have {str(example)!r}; pass --session N")
            examples.stored += with_id
            continue
        spellings = spellings_of(path)
        there = [(key, item) for key, item in listed if is_under(item.path, spellings)]
        if str(example) and path.exists():
            there = [(key, item) for key, item in there if is_unchanged(item) or not Path(item.path).exists()]
            known = {item.path for _, item in there}
            examples.unstored += [item for item in _photos(path) if item.path not in known]
        elif not (str(example) and there):
            place = "the store" if session is None else session_title(session)
            raise FacError(f"{example} is neither a photo nor the id of an image in {place}; check the path")
        examples.stored += there
    return examples


def check_all_read(skipped: Sequence[Skipped]) -> None:
    if skipped:
        raise FacError(f"the example {skipped[0].path} cannot be read ({skipped[0].reason}); leave it out")


def _photos(path: Path) -> list[Item]:
    items, skipped = list_all_photos(path)
    check_all_read(skipped)
    return [item for item in items if not item.apart]
