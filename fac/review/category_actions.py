"""The decisions for actions on a whole category. Where a category is given, a number is its id and text its name."""

import unicodedata
from collections.abc import Iterator, Sequence

from fac.core.decisions import CategoryReference, Decision, label_of_key
from fac.core.errors import FacError
from fac.core.text import LONGEST_NAME, as_name, fold_name
from fac.runs.concluded.assignments import Assignments
from fac.runs.concluded.references import reference_to, reference_to_whole
from fac.runs.suggestions import Suggestion


def rename(assignments: Assignments, category: int, value: int | str) -> Iterator[Decision]:
    """A name that another category has already merges the two."""
    name = check_name(value)
    namesake = assignments.find_by_name(name)
    if namesake not in (None, category):
        yield from merge(assignments, category, name)
    elif name != assignments.name(category) or category in assignments.disputed_categories:
        if is_automatic(name):
            raise FacError(f"names like {name} are kept for categories without one; choose another, or use merge")
        text = f"Renamed {assignments.name(category)} to {name}"
        yield Decision("name", text, _whole(assignments, category), name=name)


def clear_name(assignments: Assignments, category: int) -> Iterator[Decision]:
    if name := assignments.labels[category]:
        has_labels = (assignments.status[assignments.members(category)] == "labelled").any()
        if has_labels or label_of_key(assignments.keys[category]):
            raise FacError(f"{name} is a class of labelled images, which must have a name; give it another instead")
        yield Decision("name", f"Cleared the name {name}", reference_to(assignments, category))


def merge(assignments: Assignments, category: int, value: int | str) -> Iterator[Decision]:
    target = resolve_category(assignments, value)
    if target != category:
        text = f"Merged {assignments.name(category)} into {assignments.name(target)}"
        yield Decision("merge", text, _whole(assignments, category), _whole(assignments, target))


def keep_distinct(assignments: Assignments, category: int, value: int | str) -> Iterator[Decision]:
    other = resolve_category(assignments, value)
    if other == category:
        raise FacError(f"both are {assignments.name(category)}; to part a category, use split")
    if frozenset({category, other}) not in assignments.distinct:
        text = f"Kept {assignments.name(category)} apart from {assignments.name(other)}"
        yield Decision("distinct", text, _whole(assignments, category), _whole(assignments, other))


def mark_junk(assignments: Assignments, category: int) -> Iterator[Decision]:
    if category not in assignments.junk:
        whole = reference_to_whole(assignments, category, unless_labelled=False)
        yield Decision("junk", f"Marked {assignments.name(category)} as junk", whole)


def restore(assignments: Assignments, category: int) -> Iterator[Decision]:
    if category in assignments.junk:
        images = assignments.hashes_of(assignments.members(category)) if is_all_discarded(assignments, category) else ()
        text = f"Restored {assignments.name(category)} from junk"
        yield Decision("restore", text, reference_to(assignments, category), images=images)


def confirm(assignments: Assignments, category: int) -> Iterator[Decision]:
    if category not in assignments.confirmed or category in assignments.disputed_categories:
        whole = reference_to_whole(assignments, category, unless_labelled=False)
        yield Decision("keep", f"Confirmed {assignments.name(category)}", whole)


def find_namesakes(assignments: Assignments, suggestions: Sequence[Suggestion]) -> dict[int, int]:
    """Return, for each category that its suggested name would merge with another, that other category.

    Species that look alike often get one name, so such a suggestion is accepted only if a person picks it out.
    A name belongs to the category that has it already, or else to the one that it fits best.
    """
    fitting = sorted((each for each in suggestions if each.fits), key=lambda each: each.scores[0])
    holders = {fold_name(each.names[0]): each.category for each in fitting}
    holders |= {fold_name(label): category for category, label in assignments.labels.items() if label}
    namesakes = {each.category: holders[fold_name(each.names[0])] for each in fitting}
    return {category: holder for category, holder in namesakes.items() if holder != category}


def resolve_category(assignments: Assignments, given: int | str) -> int:
    """Return the present id. A category that was merged or renamed still answers to its old id and name."""
    found = given if isinstance(given, int) else find_category(assignments, given)
    if found is None:
        found = assignments.former_names.get(str(given))
    if found is None:
        raise FacError(f"no category is called {given!r}; give its name or its number as fac export has them")
    found = assignments.successor(found)
    if found not in assignments.labels:
        raise FacError(f"there is no category {given}; give its name or its number as fac export has them")
    return found


def find_category(assignments: Assignments, given: int | str) -> int | None:
    """Return None for a name that no category has now. An id must exist."""
    if isinstance(given, int):
        return resolve_category(assignments, given)
    category = assignments.find_by_name(given.strip())
    if category is None and is_automatic(given):
        category = assignments.successor(int(given.removeprefix("new-")))
    return category if category in assignments.labels else None


def is_all_discarded(assignments: Assignments, category: int) -> bool:
    return bool(assignments.annotations.is_discarded[assignments.members(category)].all())


def is_automatic(name: str) -> bool:
    return name.startswith("new-") and name.removeprefix("new-").isdecimal()


def check_name(value: int | str) -> str:
    name = as_name(str(value)).strip()
    if not name or len(name) > LONGEST_NAME:
        raise FacError(f"a name must have 1 to {LONGEST_NAME} characters, and this one has {len(name):,}")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise FacError(f"the name {name!r} has a line break or a control character; remove it")
    return name


def _whole(assignments: Assignments, category: int) -> CategoryReference:
    return reference_to_whole(assignments, category, unless_labelled=True)
