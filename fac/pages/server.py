"""The review page's server: on loopback, at a secret address, and open to changes from that page alone."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Condition
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.serving import make_server

from fac.core.errors import FacError
from fac.pages.address import HOST, listening
from fac.pages.routes import make_routes
from fac.review.session import ReviewSession

_LARGEST_REQUEST = 16 << 20  # bytes: a selection of two million images
_LONGEST_WAIT = 60  # seconds, for the requests under way at Ctrl-C
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(review: ReviewSession, port: int, ready: Callable[[str], object]) -> None:
    review.structure()  # so that the first request need not wait for it
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with listening(review.run.store, port) as (listener, secret), suppress(KeyboardInterrupt):
        gate = _RequestGate(_app(review, secret))
        server = make_server(HOST, port, gate, threaded=True, fd=listener.fileno())
        try:
            ready(f"http://{HOST}:{listener.getsockname()[1]}/{secret}/")
            server.serve_forever()
        finally:
            gate.shut()


class _RequestGate:
    """Lets requests in until it is shut, and then waits for them. A thread that is cut off in HDF5 aborts Python."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._is_open = True
        self._inside = 0
        self._changed = Condition()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        """A request has left once its answer is sent. The server closes an answer only later, or never."""
        with self._changed:
            app = self._app if self._is_open else Response(status=503)
            self._inside += 1
        try:
            yield from app(environ, start_response)
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify()

    def shut(self) -> None:
        with self._changed:
            self._is_open = False
            self._changed.wait_for(lambda: not self._inside, _LONGEST_WAIT)


def _app(review: ReviewSession, secret: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)
    app.register_blueprint(make_routes(review), url_prefix=f"/{secret}")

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
