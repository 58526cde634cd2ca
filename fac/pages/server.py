"""The review page's server: on loopback, at a secret address, and open to changes from that page alone."""

import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from threading import Lock

import msgspec
from flask import Blueprint, Flask, Response, abort, request
from flask.typing import ResponseReturnValue
from werkzeug.serving import make_server

from fac.core.errors import FacError
from fac.pages.image_map import ImageMap, draw_map
from fac.pages.overview import Json, ordered_members, overview, records
from fac.pages.page import page
from fac.pages.panels import accuracy_panel, count_panel, files_panel
from fac.pages.species import species_panel
from fac.pages.thumbnails import enlargement, thumbnail
from fac.review.actions import Action
from fac.review.session import ReviewSession

_HOST = "127.0.0.1"
_LARGEST_REQUEST = 4 << 20  # bytes
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class _Change:
    """What the page posts: an action (as ``order``), the answer to whether two images are the same, or an undo."""

    version: str  # of what the page was showing
    order: Action | None = None
    compared: tuple[int, int, bool] | None = None
    undo: bool = False


def serve(review: ReviewSession, port: int, ready: Callable[[str], object]) -> None:
    review.structure()  # so that the first request need not wait for it
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise FacError(f"port {port} cannot be used ({error.strerror}); choose another, or leave out --port") from error
    secret = secrets.token_urlsafe(16)
    with listener, suppress(KeyboardInterrupt):
        server = make_server(_HOST, port, _app(review, secret), threaded=True, fd=listener.fileno())
        ready(f"http://{_HOST}:{listener.getsockname()[1]}/{secret}/")
        server.serve_forever()


def _app(review: ReviewSession, secret: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[_HOST, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
    app.register_blueprint(_Routes(review).blueprint(), url_prefix=f"/{secret}")

    @app.before_request
    def only_from_the_page() -> None:
        if request.method == "POST" and (request.origin != f"http://{request.host}" or not request.is_json):
            abort(403)

    @app.after_request
    def guarded(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    for kind in (FacError, OSError, msgspec.DecodeError):
        app.register_error_handler(kind, lambda error: ({"error": str(error)}, 400))
    return app


class _Routes:
    def __init__(self, review: ReviewSession) -> None:
        self._review = review
        self._turn = Lock()  # requests come on many threads, and use the review one at a time
        self._maps: dict[str, ImageMap] = {}

    def blueprint(self) -> Blueprint:
        routes = Blueprint("review", __name__)
        routes.add_url_rule("/", "page", lambda: page(None))
        routes.get("/<any(overview, count, files, accuracy, species):name>")(self.panel)
        routes.get("/map")(self.map)
        routes.get("/members/<int:category>")(self.members)
        routes.get("/find")(self.find)
        routes.get("/<any(thumbnail, enlargement):size>/<run>/<int:row>")(self.picture)
        routes.post("/change")(self.change)
        return routes

    def panel(self, name: str) -> Json:
        panels = {
            "overview": overview,
            "count": count_panel,
            "files": files_panel,
            "accuracy": accuracy_panel,
            "species": species_panel,
        }
        with self._turn:
            self._review.refresh()
            return {**panels[name](self._review), "version": self._review.version}

    def map(self) -> Json:
        review = self._review
        with self._turn:
            key = review.run.steps[-1].key
            structure = review.structure()
            categories = review.assignments.categories.copy()
        if key not in self._maps:  # it takes seconds, in which decisions need not wait
            self._maps = {key: draw_map(structure, categories)}
        with self._turn:
            if key != review.run.steps[-1].key:
                abort(409)
            return {**self._maps[key].panel(review), "version": review.version}

    def members(self, category: int) -> Json:
        with self._turn:
            rows = ordered_members(self._review.assignments, self._review.structure(), category)
            return {"members": rows, "images": records(self._review, rows), "version": self._review.version}

    def find(self) -> Json:
        wanted = request.args["text"].lower()
        with self._turn:
            rows = [row for row, item in enumerate(self._review.items) if wanted in item.id.lower()]
            categories = sorted(set(self._review.assignments.categories[rows].tolist()))
            return {"categories": categories, "version": self._review.version}

    def picture(self, size: str, run: str, row: int) -> Response:
        """A picture is asked for by its number. No request ever names a file."""
        review = self._review
        with self._turn:
            if run != review.run.steps[-1].key or row >= len(review.items):
                abort(404)
            item = review.items[row]
        make = thumbnail if size == "thumbnail" else enlargement
        picture = make(review.run.store.thumbnails, item)
        if not picture:
            abort(404)
        return Response(picture, mimetype="image/webp", headers={"Cache-Control": "private, max-age=86400"})

    def change(self) -> ResponseReturnValue:
        review = self._review
        change = msgspec.json.decode(request.get_data(), type=_Change)
        with self._turn:
            if change.undo:
                outcome = review.undo("page", version=change.version)
            else:
                with review.recording("page", change.version) as recorder:
                    if change.order:
                        recorder.act(change.order)
                    if change.compared:
                        first, second, same = change.compared
                        recorder.compare(first, second, same=same)
                outcome = recorder.outcome
            return {"outcome": asdict(outcome), "overview": overview(review)}
