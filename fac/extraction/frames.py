"""What a source says of a frame as a whole: that it is excluded, and where and when it was taken.

A frame may have several rows, one for each animal and one among the excluded, and they must agree.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fac.core.types import EMPTY, PERSON, Item
from fac.extraction.matching import is_gone, match_files
from fac.extraction.repeats import Intake
from fac.extraction.row_updates import Rank, follow_source, rank_source, share_cells, update_row
from fac.extraction.session_changes import Draft


def drop_excluded(listed: Sequence[Item], drafts: Sequence[Draft]) -> list[Item]:
    """Leave out the whole frames that the store has as excluded, unless the source says that they show something.

    A label says so, and so does a detector or a package. A frame also stays where it stands for a stored animal.
    """
    excluded = [row for draft in drafts for row in draft.excluded]
    plain = [item for item in listed if not (item.label or item.box or rank_source(item))] if excluded else []
    paths = {plain[position].path for _, position in match_files(plain, excluded)}
    boxed = {item.path for item in listed if item.box}
    frames = [item for item in plain if item.path in paths and item.path not in boxed]
    rows = [row for draft in drafts for row in draft.items]
    paths -= {frames[position].path for _, position in match_files(frames, rows)}
    dropped = {item.place for item in plain if item.path in paths}
    return [item for item in listed if item.place not in dropped]


def update_other_rows(listed: Sequence[Item], intake: Intake, own: Draft, others: Sequence[Draft]) -> None:
    """Update the rows of the ``listed`` frames that the source does not list itself, such as a second animal's."""
    frames = list({item.path: item for item in listed if not item.box or rank_source(item)}.values())
    hashes = {item.hash for item in intake.items}
    holders = [
        (draft, rows, index)
        for draft in (own, *others)
        for rows in (draft.items, draft.excluded)
        for index, row in enumerate(rows)
        if row.excluded_as or not (row.hash in hashes or (draft.session.key, row.id) in intake.matched)
    ]
    paths = {frame.path for frame in frames}
    for number, position in match_files(frames, [rows[index] for _, rows, index in holders]):
        draft, rows, index = holders[number]
        row, frame = rows[index], frames[position]
        if row.path != frame.path and row.path in paths:  # the frame is a copy, and the original is listed too
            continue
        if rank_source(row) == rank_source(frame) > Rank.USER:
            if not (row.excluded_as or intake.is_outdated):
                rows[index] = follow_source(row, frame, draft.listings)
        elif row.excluded_as:
            rows[index] = share_cells(row, _drop_corrected(frame, intake), {}, is_own_session=False)
        elif row.source != frame.source:
            rows[index] = share_cells(row, frame, draft.listings, is_own_session=draft is own)
        draft.is_touched |= rows[index] != row


def take_new_excluded(
    listed: Sequence[Item], intake: Intake, own: Draft, others: Sequence[Draft], source: str
) -> list[Item]:
    """Return the ``listed`` excluded frames that no other session has, and leave ``own`` those of other sources.

    Stored frames follow the source, as their images do.
    """
    positions = {name: position for position, item in enumerate(listed) for name in _list_identities(item)}
    by_content = {item.hash: position for position, item in enumerate(listed) if item.hash}
    places, new = {item.place for item in listed}, dict(enumerate(listed))
    for draft in (own, *others):
        rows = []
        for row in draft.excluded:
            position = next((positions[name] for name in _list_identities(row) if name in positions), None)
            if position is None and row.hash in by_content and is_gone(row):
                position = by_content[row.hash]
            if position is None:
                is_unlisted = draft is own and (row.source == source or row.place in places)
                if not is_unlisted or (row.place not in places and _is_detected_person(row)):
                    rows.append(row)
            elif draft is own:
                new[position] = _update_frame(row, listed[position], intake, is_own_session=True)
            else:
                new.pop(position, None)
                rows.append(_update_frame(row, listed[position], intake, is_own_session=False))
        rows = _without_animals(rows, intake.items)
        if rows != draft.excluded:
            draft.excluded, draft.is_touched = rows, True
    images = [*intake.items, *(row for draft in (own, *others) for row in draft.items)]
    return _without_animals(list(new.values()), images)


def _list_identities(frame: Item) -> Iterator[tuple[str, ...]]:
    """Know an excluded frame where it lies, or else by its id or site. One that has been deleted may have no hash."""
    yield "location", frame.hash, frame.path
    yield "id", frame.hash or frame.path, frame.id
    yield "site", frame.hash or frame.path, frame.site


def _update_frame(row: Item, item: Item, intake: Intake, *, is_own_session: bool) -> Item:
    """A person stays one, unless a package that is given to the frame's own session has been corrected."""
    updated = row
    if not intake.is_outdated:
        updated = update_row(row, _drop_corrected(item, intake), {}, is_own_session=False)
    is_corrected = is_own_session and rank_source(item) == Rank.PACKAGE and not _is_detected_person(row)
    if item.excluded_as == PERSON or (updated.source == item.source and (row.excluded_as != PERSON or is_corrected)):
        return replace(updated, excluded_as=item.excluded_as)
    return updated


def _is_detected_person(frame: Item) -> bool:
    """A detector that misses a person the second time must not let them into what is shared."""
    return frame.excluded_as == PERSON and rank_source(frame) == Rank.DETECTOR


def _drop_corrected(item: Item, intake: Intake) -> Item:
    """The store does not record what each source said of an excluded frame, so those go by the source's images."""
    return replace(item, columns={name: cell for name, cell in item.columns.items() if name not in intake.corrected})


def _without_animals(excluded: Sequence[Item], images: Sequence[Item]) -> list[Item]:
    """A frame in which any source has found an animal is not empty."""
    shown = {position for _, position in match_files(excluded, images)}
    return [item for position, item in enumerate(excluded) if item.excluded_as != EMPTY or position not in shown]
