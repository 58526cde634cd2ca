"""Warnings about input that was taken as it stands, but may not be what the user meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from fac.core.classes import check_class_names
from fac.core.groups import item_groups
from fac.core.text import MISSING, abridge, as_name, counted, site_key
from fac.core.times import EARLIEST_YEAR, LONGEST_PAUSE, NoTime, read_time, time_texts, without_zone
from fac.core.types import Item, SessionKey, advise_replace, session_title
from fac.sources.time_columns import ADVICE
from fac.store.spaces import Space

_PREVIEWS = re.compile(r"_?(thumb(nail)?s?|previews?)", re.IGNORECASE)
_MANY_FRAMES = 20  # a round number


def session_warnings(space: Space, keys: Iterable[SessionKey]) -> list[str]:
    """Check the classes and groups of these sessions as they now stand, whichever sources their rows came from."""
    tables = {key: space.session(key).items() for key in keys}
    names = {name for items in tables.values() for item in items for name in (item.label, item.truth)} - {""}
    others = (session for session in space.sessions() if names and session.key not in tables)
    with_classes = (session for session in others if session.summary().labelled or session.summary().with_truth)
    elsewhere = {name for session in with_classes for item in session.items() for name in (item.label, item.truth)}
    notes = check_class_names(names, elsewhere)
    for key, items in tables.items():
        warnings = (*_warn_of_conflicting_copies(key, items), *_warn_of_reused_groups(items))
        notes += [f"in {session_title(key)}, {note}" for note in warnings]
    return notes


def preview_warnings(key: SessionKey, items: Sequence[Item]) -> list[str]:
    """Check whether a sub-folder that was taken for a class seems to hold previews."""
    names = dict.fromkeys(item.label or item.truth for item in items)
    return [
        f"the folder {name!r} was taken for a class; if it holds previews, move it away and {advise_replace(key)}"
        for name in filter(_PREVIEWS.fullmatch, names)
    ]


def site_warnings(items: Sequence[Item]) -> list[str]:
    spellings: dict[str, set[str]] = defaultdict(set)
    for site in {as_name(item.site) for item in items} - {""}:
        spellings[site_key(site)].add(site)
    alike = min((sorted(sites) for sites in spellings.values() if len(sites) > 1), default=None)
    if not alike:
        return []
    return [f"{alike[0]!r} and {alike[1]!r} were taken for two sites; if they are one, spell it one way"]


def warn_of_times(items: Sequence[Item]) -> list[str]:
    """Check for times that cannot be read, for photos that have none, and for cameras' clocks that are wrong."""
    notes = [*_warn_of_unread_times(items), *_warn_of_missing_times(items)]
    clocks: dict[str, dict[str, datetime]] = defaultdict(dict)
    for item in items:
        if item.site and (time := item.time) and "object_id" not in item.columns:  # a plankton sample has one time
            clocks[item.site][item.path] = without_zone(time)
    faults = [
        f"{site} ({fault})" for site, times in clocks.items() if (fault := _find_clock_fault(sorted(times.values())))
    ]
    if faults:
        notes.append(
            f"the clock seems not to have been set at {counted(len(faults), 'site')}: {', '.join(faults[:3])}; "
            "correct the files' times, or give a manifest with a time column"
        )
    return notes


def _warn_of_unread_times(items: Sequence[Item]) -> Iterator[str]:
    for text in (text for item in items for text in time_texts(item.columns) if text not in MISSING):
        try:
            read_time(text)
        except NoTime as cause:
            yield f"times such as {text!r} were not used, since that {cause}; {ADVICE}"
            return


def _warn_of_missing_times(items: Sequence[Item]) -> Iterator[str]:
    """Times are expected where photos have sites, or most have times. A plankton sample gives no records."""
    photos = {item.path: item for item in items if "object_id" not in item.columns}
    timeless = [item for item in photos.values() if not item.time]
    if 2 * len(timeless) > len(photos):
        timeless = [item for item in timeless if item.site]
    if timeless:
        sites = Counter(item.site or "no site" for item in timeless)
        tally = abridge([f"{number:,} at {site}" for site, number in sites.most_common()])
        yield (
            f"no time was found for {counted(len(timeless), 'photo')} ({tally}), such as {timeless[0].id}; "
            "for records and bursts, give a manifest with a time column"
        )


def _find_clock_fault(times: list[datetime]) -> str | None:
    """A clock that is reset starts on 1 January, at midnight or at noon."""
    first, last = times[0], times[-1]
    if first.year <= EARLIEST_YEAR or ((first.month, first.day) == (1, 1) and first.hour in (0, 12)):
        return f"it starts at {first}"
    if last > datetime.now() + timedelta(days=2):
        return f"it reaches {last}"
    if jump := next((pair for pair in pairwise(times) if pair[1] - pair[0] > LONGEST_PAUSE), None):
        return f"it jumps from {jump[0]:%Y-%m-%d} to {jump[1]:%Y-%m-%d}"
    return f"it stands at {first}" if first == last and len(times) >= _MANY_FRAMES else None


def _warn_of_conflicting_copies(key: SessionKey, items: Sequence[Item]) -> Iterator[str]:
    first_copies: dict[str, Item] = {}
    conflicts = {}
    for item in items:
        if name := item.label or item.truth:
            first = first_copies.setdefault(item.hash, item)
            if name != (first.label or first.truth):
                conflicts[item.hash] = first, item
    if conflicts:
        one, other = (f"{item.id} ({item.label or item.truth})" for item in next(iter(conflicts.values())))
        yield (
            f"the same image is in two classes ({counted(len(conflicts), 'time')}), such as {one} and {other}; "
            f"remove the wrong copy, and {advise_replace(key)}"
        )


def _warn_of_reused_groups(items: Sequence[Item]) -> Iterator[str]:
    groups = item_groups(items)
    if missing := sorted({item.group for item in items} & MISSING):
        yield f"the group {missing[0]!r} was taken to mean that there is none"
    parted = sorted({item.group for item, group in zip(items, groups, strict=True) if group not in ("", item.group)})
    if parted:
        yield (
            f"{counted(len(parted), 'group name')}, such as {parted[0]!r}, came from several files or sites; "
            "each file and site is taken to have groups of its own"
        )
    folders: dict[str, set[str]] = defaultdict(set)
    for item, group in zip(items, groups, strict=True):
        if group:
            folders[group].add(item.id.rpartition("/")[0])
    spread = sorted(group for group, found in folders.items() if len(found) > 1)
    # A burst may cross into a camera's next folder, but few do.
    if len(spread) > max(1, len(folders) // 10):
        yield (
            f"{counted(len(spread), 'group')}, such as {spread[0].splitlines()[0]!r}, have images in several folders, "
            "and each counts as one image; if each camera numbers its own bursts, add a site column"
        )
