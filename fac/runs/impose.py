"""Laying what people said over what a run concluded. Where the two differ, the person is right."""

from collections.abc import Sequence

import numpy as np

from fac.core.decisions import key_of_label
from fac.core.types import Corrections
from fac.runs.assignments import Assignments
from fac.runs.homes import Homes
from fac.runs.placed import Placed
from fac.runs.reading import Reading
from fac.runs.said import FREE, JUDGED, Said

_DISPUTED_CONFIDENCE = 0.5


def impose(reading: Reading) -> Assignments:
    placed, said, homes = reading.placed, reading.said, Homes(reading)
    result = Assignments(placed, said)

    # Each category goes to its class as a whole, and then each image that is held in another goes there.
    wholes = {category: homes.of(homes.keys[category]) for category in placed.labels}
    followed = _mapped(placed.categories, wholes)
    result.categories = followed.copy()
    keys, held = list(said.classes), np.flatnonzero(said.levels > FREE)
    result.categories[held] = _homes_of(said.held_in[held], keys, homes)
    labelled, label_keys, positions = _labelled(placed, said)
    is_free = said.levels[labelled] < JUDGED
    result.categories[labelled[is_free]] = _homes_of(positions[is_free], label_keys, homes)

    is_judged = said.levels == JUDGED
    of_labels = np.array([homes.find(key) for key in label_keys], np.int64)[positions]
    is_judged[labelled[result.categories[labelled] == of_labels]] = False
    _with_statuses(result, reading, is_judged)
    _with_categories(result, reading, homes, wholes)

    successors = {category: result.successor(category) for category in placed.labels}
    result.guessed = _mapped(placed.categories, successors)
    moved = np.flatnonzero(said.moved_with >= 0)
    result.guessed[moved] = np.array([homes.find(key) for key in keys], np.int64)[said.moved_with[moved]]
    _with_taught(result, _mapped(placed.taught, successors), is_judged | (result.categories != followed))
    return result


def corrections_of(assignments: Assignments, placed: Placed) -> Corrections:
    """For the result of the next session, so that the run can be read without the log as it is now."""
    rows = np.flatnonzero((assignments.categories != placed.categories) | (assignments.taught != placed.taught))
    joins = [(category, assignments.successor(category)) for category in assignments.joins.keys() - placed.joins.keys()]
    spoken = assignments.said.classes
    keys = [key for key in spoken if key in assignments.homes or key in placed.homes or spoken[key].has_images]
    keys.sort(key=lambda key: bool(spoken[key].joined))
    return Corrections(
        rows=rows,
        categories=assignments.categories[rows],
        taught=assignments.taught[rows],
        discarded=np.flatnonzero(assignments.is_discarded),
        opened=np.array(sorted(assignments.born.keys() - placed.born.keys()), np.int64),
        joins=np.array(sorted(joins), np.int64).reshape(-1, 2),
        keys=np.array(keys, str),
        homes=np.array([assignments.homes.get(key, -1) for key in keys], np.int64),
    )


def _labelled(placed: Placed, said: Said) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The labelled rows, the keys of their classes, and each row's position among those."""
    rows, keys = np.flatnonzero(placed.given >= 0), list(map(key_of_label, placed.given_labels))
    positions = placed.given[rows]
    for position, label in enumerate(placed.given_labels):
        spoken = said.classes.get(keys[position])
        if spoken and spoken.sizes_when_renamed and (namesake := said.called(label)):
            # The name has passed to another class, which is the one that labels have meant since.
            positions[(positions == position) & ~placed.were_there(spoken.sizes_when_renamed)[rows]] = len(keys)
            keys.append(namesake)
    return rows, keys, positions


def _homes_of(positions: np.ndarray, keys: Sequence[str], homes: Homes) -> np.ndarray:
    table = np.full(len(keys), -1)
    for position in np.flatnonzero(np.bincount(positions, minlength=len(keys))).tolist():
        table[position] = homes.of(keys[position])
    return table[positions]


def _with_statuses(result: Assignments, reading: Reading, is_judged: np.ndarray) -> None:
    disputed = result.rows_of(image for dispute in reading.disputes for image in dispute.images)
    disputed = disputed[result.given[disputed] < 0]
    result.status, result.confidence = result.status.copy(), result.confidence.copy()
    result.status[disputed] = "doubtful"
    result.confidence[disputed] = result.confidence[disputed].clip(max=_DISPUTED_CONFIDENCE)
    result.status[is_judged], result.confidence[is_judged] = "reviewed", 1
    result.status[reading.said.is_discarded] = "junk"
    result.is_judged = is_judged | reading.said.is_discarded


def _with_categories(result: Assignments, reading: Reading, homes: Homes, wholes: dict[int, int]) -> None:
    """Those that have images. One that has been emptied gives way to the one that most of them went to."""
    placed, said = reading.placed, reading.said
    result.issued = homes.issued
    sizes, before = (np.bincount(each.categories, minlength=homes.issued) for each in (result, placed))
    result.born = placed.born | dict.fromkeys(homes.opened, placed.newest)
    result.joins, result.labels = dict(placed.joins), {}
    for category, key in homes.keys.items():
        home = homes.of(key)
        if sizes[category] or (wholes.get(category) == category and not before[category]):
            result.labels[category], result.keys[category] = said.name(key), homes.root(key)
        elif sizes[home] or (category in wholes and not before[category]):
            result.joins[category] = home
            result.born[home] = min(result.born[home], result.born[category])
        elif before[category]:
            result.joins[category] = _commonest(result.categories[placed.categories == category])
    for category in result.labels.keys() & set(homes.opened):
        result.parents[category] = _commonest(placed.categories[result.categories == category])

    result.homes = {key: home for key in said.classes if (home := homes.find(key)) in result.labels}
    spoken = {category: said.classes[key] for category, key in result.keys.items() if key in said.classes}
    result.junk = {category for category in spoken if said.is_junk(result.keys[category])}
    result.kept = {category for category, each in spoken.items() if each.is_kept}
    result.split_off = {category for category, each in spoken.items() if each.new_id}
    pairs = (frozenset(result.homes.get(key, -1) for key in pair) for pair in said.distinct)
    result.distinct = {pair for pair in pairs if len(pair) == 2 and -1 not in pair}
    result.disputes = [
        dispute
        for dispute in reading.disputes
        if (len(result.rows_of(dispute.images)) if dispute.images else result.homes.keys() >= set(dispute.keys))
    ]
    result.former = {name: result.homes[key] for name, key in said.former.items() if key in result.homes}


def _with_taught(result: Assignments, taught: np.ndarray, is_moved: np.ndarray) -> None:
    """Junk teaches nothing. But every category must have statistics, and one of nothing but junk is junk itself."""
    categories, is_junk = result.categories, result.said.is_discarded
    is_moved[result.left_out] = True
    taught[is_moved] = categories[is_moved]
    taught[is_junk] = -1
    counts = np.bincount(taught + 1, minlength=result.issued + 1)[1:]
    for category in (category for category in result.labels if not counts[category]):
        rows = result.members(category)
        if len(rows) and is_junk[rows].all():
            result.junk.add(category)
        taught[rows if is_junk[rows].all() else rows[~is_junk[rows]]] = category
    result.taught = taught


def _mapped(categories: np.ndarray, targets: dict[int, int]) -> np.ndarray:
    """-1 stays -1."""
    table = np.full(max(targets, default=0) + 2, -1)
    table[list(targets)] = list(targets.values())
    return table[categories]


def _commonest(categories: np.ndarray) -> int:
    return int(np.bincount(categories).argmax())
