"""What the review page may ask of its server."""

import json
from collections.abc import Callable
from dataclasses import asdict
from threading import Lock

import msgspec
from flask import Blueprint, Response, abort, request

from fac.core.errors import FacError
from fac.pages.changes import Change, ChangeMaker
from fac.pages.image_map import draw_map
from fac.pages.lookalikes import lookalikes
from fac.pages.overview import Json, details, images, members, overview
from fac.pages.page import page
from fac.pages.panels import PANELS
from fac.pages.thumbnails import SIZES, picture_for_review
from fac.review.parts import parts_of
from fac.review.recorder import Outcome
from fac.review.session import ReviewSession

_FACTS: dict[str, Callable[[ReviewSession], Json]] = {"overview": overview, "images": images, **PANELS}


class Routes:
    def __init__(self, review: ReviewSession) -> None:
        self._review = review
        self._changes = ChangeMaker(review)
        self._turn = Lock()  # requests come on many threads, and use the review one at a time
        self._maps: dict[str, Json] = {}

    def blueprint(self) -> Blueprint:
        routes = Blueprint("review", __name__)
        routes.add_url_rule("/", "page", lambda: page(None))
        routes.get(f"/<any({', '.join(_FACTS)}):name>")(self.facts)
        routes.get("/map")(self.map)
        routes.get("/members/<int:category>")(self.members)
        routes.get("/parts/<int:category>/<int:count>")(self.parts)
        routes.get(f"/<any({', '.join(SIZES)}):size>/<run>/<int:row>")(self.picture)
        routes.get("/details/<int:row>")(self.details)
        routes.get("/lookalikes/<int:row>")(self.lookalikes)
        routes.get("/entry/<int:number>")(self.entry)
        routes.get("/entry/uid/<uid>")(self.entry)
        routes.post("/change")(self.change)
        return routes

    def facts(self, name: str) -> Response:
        with self._turn:
            if name == "overview":
                self._review.refresh()
            return _as_json(_FACTS[name](self._review))

    def map(self) -> Json:
        review = self._review
        with self._turn:
            key = review.run.steps[-1].key
            structure = review.structure()
            categories = review.assignments.categories.copy()
        if key not in self._maps:  # it takes seconds, in which decisions need not wait
            self._maps = {key: draw_map(structure, categories)}
        return self._maps[key]

    def members(self, category: int) -> Response:
        with self._turn:
            return _as_json(members(self._review, [category])[category])

    def parts(self, category: int, count: int) -> Response:
        with self._turn:
            return _as_json({"parts": [rows.tolist() for rows in parts_of(self._review.structure(), category, count)]})

    def details(self, row: int) -> Json:
        with self._turn:
            return details(self._review.items[self._checked(row)])

    def lookalikes(self, row: int) -> Json:
        with self._turn:
            return {"rows": lookalikes(self._review, self._checked(row))}

    def entry(self, number: int = 0, uid: str = "") -> Json:
        """An entry of the log, if it is there."""
        with self._turn:
            log = self._review.history.log
            found = next((each.number for each in log.headings if each.number == number or each.uid == uid), None)
            return {"entry": found, "decisions": [each.text for each in log.entry(found).decisions] if found else []}

    def picture(self, size: str, run: str, row: int) -> Response:
        """A picture is asked for by its number. No request ever names a file."""
        review = self._review
        with self._turn:
            if run != review.run.steps[-1].key or row >= len(review.items):
                abort(404)
            item = review.items[row]
        made = picture_for_review(review.run.store.thumbnails, item, size) or abort(404)
        return Response(made, mimetype="image/webp", headers={"Cache-Control": "private, max-age=86400"})

    def change(self) -> Response:
        change = msgspec.json.decode(request.get_data(), type=Change)
        with self._turn:
            result = self._changes.make(change)
            if isinstance(result, Outcome):
                return _as_json({"outcome": asdict(result), "overview": overview(self._review)})
            return _as_json({"preview": asdict(result)})

    def _checked(self, row: int) -> int:
        if row >= len(self._review.items):
            raise FacError(f"the run has no image number {row}; reload the page")
        return row


def _as_json(facts: Json) -> Response:
    return Response(json.dumps(facts, separators=(",", ":")), mimetype="application/json")
