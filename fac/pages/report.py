"""The report: the page with all of its data and thumbnails in one file."""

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
from fac.exchange.destinations import check_output
from fac.pages.image_map import draw_map
from fac.pages.overview import Json, ordered_members, overview, records
from fac.pages.page import page
from fac.pages.panels import accuracy_panel, count_panel, files_panel
from fac.pages.species import species_panel
from fac.pages.thumbnails import thumbnail
from fac.review.session import ReviewSession
from fac.store.root import DEFAULT_STORE

_MOST_LISTED = 50_000  # images
# Every category's typical and borderline images come first. Others are added up to the smaller number.
_MOST_THUMBNAILS = 6000
_ENOUGH_THUMBNAILS = 2500
_MOST_BYTES = 38_000_000  # of the whole file
_THUMBNAILS_AT_ONCE = 100  # bounds those that are made in vain once the file is full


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
    assignments = review.assignments
    check_output(out, store)
    with progress("Measuring", 3, "steps") as advance:
        front = overview(review)
        structure = review.structure()
        advance(1)
        panels = {"count": count_panel(review), "files": files_panel(review), "accuracy": accuracy_panel(review)}
        panels["species"] = species_panel(review) if front["isSurvey"] else {}
        advance(1)
        panels["map"] = draw_map(structure, assignments.categories).panel(review)
        advance(1)

    members = {category: ordered_members(assignments, structure, category) for category in assignments.labels}
    listed = dict.fromkeys(_in_turn(members.values())[:_MOST_LISTED])
    front["images"] |= records(review, listed)
    for category, rows in members.items():
        panels[f"members/{category}"] = {"members": [row for row in rows if row in listed]}
    data: Json = {"overview": front, **panels}

    needed = _needed(front, panels["files"], panels["species"])[:_MOST_THUMBNAILS]
    wanted = list(dict.fromkeys(chain(needed, listed)))[: max(len(needed), _ENOUGH_THUMBNAILS)]
    room = _MOST_BYTES - len(page(data))
    data["thumbnails"], lost = _thumbnails(review, wanted, room, progress)
    if lost:
        front["notes"].append(
            f"{counted(lost, 'photo')} could not be shown, having moved or changed; "
            "run fac extract on where they are now, which embeds nothing again"
        )
    with replacing(Path(out)) as temporary:
        size = temporary.write_bytes(page(data).encode())
    return Report(
        out=str(out),
        run=review.run.name,
        session=len(assignments.sizes) - 1,
        headline=f"{front['headline']}.",
        categories=len(assignments.labels),
        thumbnails=len(data["thumbnails"]),
        bytes=size,
        notes=front["notes"],
    )


def _in_turn(lists: Iterable[Sequence[int]]) -> list[int]:
    """The first of each, then the second of each, so that a cut takes from the longest."""
    return [row for rows in zip_longest(*lists) for row in rows if row is not None]


def _needed(front: Json, files: Json, species: Json) -> list[int]:
    """The images that the overview and those two panels show, the most prominent first."""
    lists = [_in_turn([category["typical"], category["borderline"]]) for category in front["categories"]]
    lists += [_in_turn([question["images"], question["others"] or []]) for question in front["questions"]]
    lists += [rows for _, rows in files["copies"]["groups"] + files["bursts"]["groups"]]
    lists += [[first["image"]] for first in species.get("firsts", [])]
    return list(dict.fromkeys(_in_turn(lists)))


def _thumbnails(
    review: ReviewSession, rows: Sequence[int], room: int, progress: Progress
) -> tuple[dict[int, str], int]:
    """By row, in base 64, until there is no more room; and how many could not be made."""
    rows = [row for row in rows if review.items[row].path]
    make = partial(thumbnail, review.run.store.thumbnails)
    made: dict[int, str] = {}
    lost = 0
    with progress("Making thumbnails", len(rows), "images") as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(rows), _THUMBNAILS_AT_ONCE):
            batch = rows[start : start + _THUMBNAILS_AT_ONCE]
            pictures = pool.map(make, [review.items[row] for row in batch])
            for row, picture in zip(batch, pictures, strict=True):
                if picture is None:
                    lost += 1
                    continue
                text = base64.b64encode(picture).decode()
                room -= len(f'"{row}":"{text}",')  # as it will stand in the JSON
                if room < 0:
                    return made, lost
                made[row] = text
            advance(len(batch))
    return made, lost
