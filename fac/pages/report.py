"""The report: the page with all of its data and thumbnails in one file."""

import base64
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path

from fac.compute.blocks import blocks
from fac.core.files import atomic_write
from fac.core.progress import Progress, silent
from fac.core.text import counted
from fac.core.types import Item, StrPath
from fac.exchange.destinations import check_output
from fac.exchange.privacy.gate import Gate, note_withheld
from fac.exchange.privacy.paths import PathShortener
from fac.pages.image_map import draw_map
from fac.pages.lookalikes import lookalikes_among
from fac.pages.overview import Json, details, images, members, overview
from fac.pages.page import page
from fac.pages.panels import PANELS
from fac.pages.thumbnails import has_close_up, picture, thumbnail
from fac.review.session import ReviewSession
from fac.store.root import DEFAULT_STORE

_MOST_LISTED = 50_000  # images, beside those that a panel shows
_MOST_BYTES = 38_000_000  # of the whole file
MOST_THUMBNAILS = 6000
BYTES_OF_ENLARGEMENTS = 10_000_000
_MOST_DOUBTFUL = 4  # of each category, whose pictures come with those of its typical images, before any others
_MOST_EMPTY = 60  # the same, of the frames that are called empty, among which an animal may hide
_PICTURES_AT_ONCE = 100  # bounds those that are made in vain once the file is full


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
    with_people: bool = False,
    store: StrPath = DEFAULT_STORE,
    run: str | None = None,
    progress: Progress = silent,
) -> Report:
    """Write one page that works offline, on the run as it stood after ``session`` (by default the newest).

    It holds no absolute path, and no picture of a person unless ``with_people``.
    """
    review = ReviewSession(store, run, session)
    check_output(out, store)
    review.run.caveats(range(len(review.history.steps)))
    data, listed = _measure(review, progress)
    gate, items, front = Gate(with_people).for_run(review.run), review.items, data["overview"]
    data["withheld"] = [row for row, item in enumerate(items) if item.path and not gate.may_publish(item)]
    public = {row: items[row] for row in listed if gate.may_publish(items[row])}
    if review.is_survey:
        data["details"] = {row: details(item) for row, item in public.items()}
    _shorten_paths(data, review)
    front["notes"] += note_withheld(items[row].path for row in data["withheld"])

    shown = [row for row, item in public.items() if item.path or not review.has_photos][:MOST_THUMBNAILS]
    data |= {f"lookalikes/{row}": {"rows": rows} for row, rows in lookalikes_among(review, shown).items()}
    _add_pictures(data, review, shown if review.has_photos else [], progress)
    if files := len({items[row].path for row in data["missing"]}):
        front["notes"].append(
            f"{counted(files, 'photo')} {'is' if files == 1 else 'are'} missing, having moved or changed; "
            "if they have moved, run fac relink OLD NEW"
        )
    with atomic_write(Path(out)) as temporary:
        size = temporary.write_bytes(page(data).encode())
    return Report(
        out=str(out),
        run=review.run.name,
        session=len(review.assignments.sizes) - 1,
        headline=f"{front['headline']}.",
        categories=len(review.assignments.labels),
        thumbnails=len(data["thumbnails"]),
        bytes=size,
        notes=front["notes"],
    )


def _measure(review: ReviewSession, progress: Progress) -> tuple[Json, list[int]]:
    """Return all of the report's data but the pictures, and the rows that it lists, the most prominent first."""
    assignments = review.assignments
    with progress("Measuring", 2, "steps") as advance:
        front = overview(review)
        data: Json = {name: panel(review) for name, panel in PANELS.items() if name != "species" or review.is_survey}
        orders = members(review, assignments.labels)
        advance(1)
        data["map"] = draw_map(review.structure(), assignments.categories)
        advance(1)

    others = _interleave(order["likeness"] for order in orders.values())[:_MOST_LISTED]
    listed = dict.fromkeys(chain(_prominent(front, orders, data), others, (row for row, *_ in data["map"]["points"])))
    for category, order in orders.items():
        data[f"members/{category}"] = {name: [row for row in rows if row in listed] for name, rows in order.items()}
    data |= {"overview": front, "images": images(review)}
    data["images"]["ids"] = [name if row in listed else "" for row, name in enumerate(data["images"]["ids"])]
    data["images"]["paths"] = {row: path for row, path in data["images"]["paths"].items() if row in listed}
    return data, list(listed)


def _add_pictures(data: Json, review: ReviewSession, rows: list[int], progress: Progress) -> None:
    """Add pictures of these rows in place, as far as there is room, and list the photos that are missing."""
    pictured = {row: review.items[row] for row in rows}
    missing = {row for row, item in enumerate(review.items) if item.path and not Path(item.path).is_file()}
    data["missing"] = sorted(missing)
    room = _MOST_BYTES - BYTES_OF_ENLARGEMENTS - len(page(data))
    small = partial(thumbnail, review.run.store.thumbnails)
    data["thumbnails"], lost = _make_pictures("Making thumbnails", small, pictured, room, progress)
    room = min(BYTES_OF_ENLARGEMENTS, _MOST_BYTES - len(page(data)))
    there = {row: item for row, item in pictured.items() if row not in missing}
    boxed = {row: item for row, item in there.items() if has_close_up(item)}
    data["closeUps"], _ = _make_pictures(
        "Making close-ups", partial(picture, size="closeup"), boxed, room // 2, progress
    )
    room -= sum(len(f'"{row}":"{text}",') for row, text in data["closeUps"].items())
    data["enlargements"], changed = _make_pictures("Enlarging", partial(picture, size="medium"), there, room, progress)
    data["missing"] = sorted(missing.union(lost, changed))


def _shorten_paths(data: Json, review: ReviewSession) -> None:
    """Shorten them in place, in every part that holds text: an id, a note, a reason or a line of the log."""
    sources = {item.source for item in review.items} - {""}
    folders = [source if Path(source).is_dir() else str(Path(source).parent) for source in sources]
    folders += [str(review.run.store.folder.resolve().parent), os.path.expanduser("~")]  # noqa: PTH111 - never raises
    front = data["overview"]
    files = [
        *(item.id for item in review.items),
        *(path for _, path, _ in data["files"]["skipped"]),
        front["suggestedBy"],
    ]
    shortened = PathShortener(folders, files).shorten
    data |= {name: shortened(data[name]) for name in [*PANELS, "details"] if name in data}
    front |= {name: shortened(part) for name, part in front.items() if name != "assigned"}  # which is base 64
    data["images"] |= {name: shortened(data["images"][name]) for name in ("ids", "paths")}


def _interleave(lists: Iterable[Sequence[int]]) -> list[int]:
    """Return the first of each, then the second of each, so that a cut takes from the longest."""
    return [row for rows in zip_longest(*lists) for row in rows if row is not None]


def _prominent(front: Json, orders: dict[int, Json], panels: Json) -> list[int]:
    """Return the images that the tabs show, the most prominent first."""
    lists = [category["typical"] + orders[category["id"]]["doubt"][:_MOST_DOUBTFUL] for category in front["categories"]]
    for category in (category for category in front["categories"] if category["empty"]):
        lists += [[row] for row in orders[category["id"]]["doubt"][:_MOST_EMPTY]]
    lists += [
        _interleave([question["images"], question["others"] or []]) for question in panels["questions"]["questions"]
    ]
    lists += [rows for _, rows in panels["files"]["copies"]["groups"] + panels["files"]["bursts"]["groups"]]
    lists += [[first["image"]] for first in panels.get("species", {}).get("firsts", [])]
    return _interleave(lists)


def _make_pictures(
    title: str, make: Callable[[Item], bytes | None], items: dict[int, Item], room: int, progress: Progress
) -> tuple[dict[int, str], list[int]]:
    """Return pictures in base 64 by row, until there is no more room, and the rows of those that failed."""
    rows = list(items)
    made: dict[int, str] = {}
    lost: list[int] = []
    with progress(title, len(rows), "images") as advance, ThreadPoolExecutor(os.cpu_count()) as pool:
        for block in blocks(len(rows), _PICTURES_AT_ONCE):
            batch = rows[block]
            for row, encoded in zip(batch, pool.map(make, [items[row] for row in batch]), strict=True):
                if encoded is None:
                    lost.append(row)
                    continue
                text = base64.b64encode(encoded).decode()
                room -= len(f'"{row}":"{text}",')  # as it will stand in the JSON
                if room < 0:
                    return made, lost
                made[row] = text
            advance(len(batch))
    return made, lost
