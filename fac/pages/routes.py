"""What the review page may ask of its server."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import wraps
from threading import Lock
from typing import Any

import msgspec
from flask import Blueprint, Response, abort, request

from fac.pages.changes import Change, ChangeMaker
from fac.pages.image_map import draw_map
from fac.pages.lookalikes import lookalikes
from fac.pages.overview import Json, details, images, members, overview
from fac.pages.page import page
from fac.pages.panels import PANELS
from fac.pages.thumbnails import SIZES, picture, thumbnail
from fac.review.recorder import Outcome
from fac.review.session import ReviewSession

_FACTS: dict[str, Callable[[ReviewSession], Json]] = {"overview": overview, "images": images, **PANELS}


def make_routes(review: ReviewSession) -> Blueprint:
    routes = Blueprint("review", __name__)
    routes.add_url_rule("/", "page", lambda: page(None))
    lock = Lock()  # requests come on many threads, and use the review one at a time
    changes = ChangeMaker(review)
    maps: dict[str, Json] = {}  # the newest, by the key of its result

    def locked(view: Callable[..., Json]) -> Callable[..., Response]:
        @wraps(view)
        def respond(**arguments: Any) -> Response:
            with lock:
                return _as_json(view(**arguments))

        return respond

    @routes.get(f"/<any({', '.join(_FACTS)}):name>")
    @locked
    def get_facts(name: str) -> Json:
        if name == "overview":
            review.refresh()
        return _FACTS[name](review)

    @routes.get("/members/<int:category>")
    @locked
    def get_members(category: int) -> Json:
        return members(review, [category])[category]

    @routes.get("/parts/<int:category>/<int:count>")
    @locked
    def get_parts(category: int, count: int) -> Json:
        return {"parts": [rows.tolist() for rows in review.structure().sub_groups(category, count)]}

    @routes.get("/details/<int:row>")
    @locked
    def get_details(row: int) -> Json:
        review.check_rows([row])
        return details(review.items[row])

    @routes.get("/lookalikes/<int:row>")
    @locked
    def get_lookalikes(row: int) -> Json:
        review.check_rows([row])
        return {"rows": lookalikes(review, row)}

    @routes.get("/entry/<int:number>")
    @routes.get("/entry/uid/<uid>")
    @locked
    def get_entry(number: int = 0, uid: str = "") -> Json:
        log = review.history.log
        found = next((each.number for each in log.headings if each.number == number or each.uid == uid), None)
        return {"entry": found, "decisions": [each.text for each in log.entry(found).decisions] if found else []}

    @routes.get("/map")
    def get_map() -> Json:
        nonlocal maps
        with lock:
            key, structure, categories = review.run.steps[-1].key, review.structure(), review.assignments.categories
        if key not in maps:  # it takes seconds, in which decisions need not wait
            maps = {key: draw_map(structure, categories)}
        return maps[key]

    @routes.get(f"/<any({', '.join(SIZES)}):size>/<run>/<int:row>")
    def get_picture(size: str, run: str, row: int) -> Response:
        """A picture is asked for by its number. No request ever names a file."""
        with lock:
            if run != review.run.steps[-1].key or row >= len(review.items):
                abort(404)
            item = review.items[row]
        # No thumbnail stands in for a larger picture, so that the page can say that the photo is gone.
        made = thumbnail(review.run.store.thumbnails, item) if size == "thumbnail" else picture(item, size)
        return Response(made or abort(404), mimetype="image/webp", headers={"Cache-Control": "private, max-age=86400"})

    @routes.post("/change")
    def post_change() -> Response:
        change = msgspec.json.decode(request.get_data(), type=Change)  # a slow upload must not hold the lock
        with lock:
            result = changes.make(change)
            if isinstance(result, Outcome):
                return _as_json({"outcome": asdict(result), "overview": overview(review)})
            return _as_json({"preview": asdict(result)})

    return routes


def _as_json(facts: Json) -> Response:
    return Response(json.dumps(facts, separators=(",", ":")), mimetype="application/json")
