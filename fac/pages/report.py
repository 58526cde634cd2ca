import base64
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

from fac.core.files import replacing
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import StrPath
from fac.exchange.table import check_output
from fac.pages.image_map import draw_map
from fac.pages.overview import Json, ordered_members, overview, records
from fac.pages.page import page
from fac.pages.panels import accuracy_panel, count_panel, files_panel
from fac.pages.thumbnails import thumbnail
from fac.review.session import ReviewSession
from fac.store.root import DEFAULT_STORE

_MOST_LISTED = 50_000  # images
# Every category's typical and borderline images come first. Others are added up to the smaller number.
_MOST_THUMBNAILS, _ENOUGH_THUMBNAILS = 6000, 2500
_MOST_BYTES = 38_000_000
_THUMBNAILS_AT_ONCE = 100


@dataclass(frozen=True)
class Report:
    out: str
    run: str
    session: int
    headline: str
    categories: int
    thumbnails: int
    bytes: int
    notes: list[str]


def report(
    out: StrPath = "report.html",
    session: int | None = None,
    *,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    progress: Progress = silent,
) -> Report:
    """Write one page that works offline, on the run as it stood after ``session`` (by default the newest)."""
    review = ReviewSession(store, run, session)
    check_output(out, list({path for item in review.items for path in (item.source, item.path) if path}))
    with progress("Measuring", 3, "steps") as advance:
        first, structure = overview(review), review.structure()
        advance(1)
        panels = {"count": count_panel(review), "files": files_panel(review), "accuracy": accuracy_panel(review)}
        advance(1)
        panels["map"] = draw_map(structure, review.assignments.categories).panel(review)
        advance(1)

    ordered = {
        category: ordered_members(review.assignments, structure, category) for category in review.assignments.labels
    }
    listed = dict.fromkeys(_in_turn(ordered.values())[:_MOST_LISTED])
    first["images"] |= records(review, listed)
    panels |= {
        f"members/{category}": {"members": [row for row in rows if row in listed]} for category, rows in ordered.items()
    }
    data: Json = {"overview": first, **panels}
    wanted = _needed(first, panels["files"])[:_MOST_THUMBNAILS]
    wanted = list(dict.fromkeys(chain(wanted, listed)))[: max(len(wanted), _ENOUGH_THUMBNAILS)]
    data["thumbnails"], lost = _thumbnails(review, wanted, _MOST_BYTES - len(page(data)), progress)
    if lost:
        first["notes"].append(
            f"{counted(lost, 'photo')} could not be shown, having moved or changed; "
            "run fac extract on where they are now, which embeds nothing again"
        )
    with replacing(Path(out)) as temporary:
        size = temporary.write_bytes(page(data).encode())
    counts = len(review.assignments.labels), len(data["thumbnails"]), size
    return Report(
        str(out), review.run.name, len(review.assignments.sizes) - 1, f"{first['headline']}.", *counts, first["notes"]
    )


def _in_turn(lists: Iterable[Sequence[int]]) -> list[int]:
    """The first of each, then the second of each, so that a cut takes from the longest."""
    return [row for rows in zip_longest(*lists) for row in rows if row is not None]


def _needed(first: Json, files: Json) -> list[int]:
    lists = [_in_turn([own["typical"], own["borderline"]]) for own in first["categories"]]
    lists += [_in_turn([own["images"], own["others"] or []]) for own in first["questions"]]
    lists += [rows for kind in ("copies", "bursts") for _, rows in files[kind]["groups"]]
    return list(dict.fromkeys(_in_turn(lists)))


def _thumbnails(
    review: ReviewSession, rows: Sequence[int], room: int, progress: Progress
) -> tuple[dict[int, str], int]:
    """By row, in base 64, until there is no more room; and how many could not be made."""
    rows = [row for row in rows if review.items[row].path]
    made, lost, make = dict[int, str](), 0, partial(thumbnail, review.run.store.thumbnails)
    with progress("Making thumbnails", len(rows), "images") as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(rows), _THUMBNAILS_AT_ONCE):
            part = rows[start : start + _THUMBNAILS_AT_ONCE]
            for row, picture in zip(part, pool.map(make, (review.items[row] for row in part)), strict=True):
                if picture is None:
                    lost += 1
                elif (room := room - len(text := base64.b64encode(picture).decode()) - len(f'"{row}":"",')) < 0:
                    return made, lost
                else:
                    made[row] = text
            advance(len(part))
    return made, lost
