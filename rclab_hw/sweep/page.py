"""The status page: a read-only web application on loopback, with no external resources."""

import hashlib
import json
import logging
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from io import BytesIO
from threading import Lock
from typing import Any

from flask import Flask, Response, render_template, request
from werkzeug.serving import BaseWSGIServer, make_server

from rclab_hw.errors import RclabError, UsageError
from rclab_hw.support.figures import SOURCE_CAPTIONS
from rclab_hw.support.files import StrPath
from rclab_hw.support.wording import option
from rclab_hw.sweep.control import status
from rclab_hw.sweep.output_directory import get_creation_time_ns
from rclab_hw.sweep.plots import plot_result
from rclab_hw.sweep.results import load_results
from rclab_hw.sweep.views import ResultsView, select_page

HOST = "127.0.0.1"
_CONTENT_SECURITY_POLICY = "default-src 'self'; frame-ancestors 'none'"


@contextmanager
def open_page_server(
    output_directory: StrPath, port: int = 0, *, database_url: str | None = None
) -> Iterator[BaseWSGIServer]:
    """Yield a server bound to `port` (0 for any free port). Call its `serve_forever`."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    status(output_directory, ledger=database_url)  # Raises if the directory contains no sweep.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(
            f"Cannot listen on port {port}: {error.strerror}. Change {option('port')}."
        ) from None
    app = create_app(output_directory, database_url)
    with listener, make_server(HOST, port, app, True, fd=listener.fileno()) as server:
        yield server


def create_app(output_directory: StrPath, database_url: str | None = None) -> Flask:
    """Create the app. Each request reopens the job database, which may have been recreated."""
    app = Flask(__name__, static_folder=None)
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]  # Prevents DNS rebinding.
    plot_lock = Lock()

    def compute_version(report: Mapping[str, Any]) -> str:
        """Return a hash that changes whenever the results do."""
        inputs = [get_creation_time_ns(output_directory), report["plan"], report["jobs"]]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:12]

    @lru_cache(maxsize=2)  # Plots of the previous version may still be loading.
    def load_view(version: str) -> ResultsView:
        return ResultsView(load_results(output_directory, ledger=database_url))

    def get_requested_view() -> ResultsView:
        return load_view(
            request.args.get("v") or compute_version(status(output_directory, ledger=database_url))
        )

    def get_query() -> dict[str, str]:
        return {name: value for name, value in request.args.items() if value}

    @app.get("/")
    def render_page() -> str:
        report = status(output_directory, ledger=database_url)
        return render_template(
            "page.html",
            **report,
            caption=SOURCE_CAPTIONS.get(report["source"], ""),
            version=compute_version(report),
            query=get_query(),
            select_page=select_page,
        )

    @app.get("/results")
    def render_results() -> str:
        return render_template("results.html", view=get_requested_view(), query=get_query())

    @app.get("/plot.png")
    def render_plot() -> Response:
        y, x, by = (request.args.get(name) or None for name in ("y", "x", "by"))
        scales = {name: name in get_query() for name in ("log_x", "log_y")}
        table = get_requested_view().table
        png = BytesIO()
        with plot_lock:  # Matplotlib is not thread-safe.
            plot_result(table, y, x, by, **scales).savefig(png, format="png", dpi=100)
        return Response(png.getvalue(), mimetype="image/png")

    @app.get("/page.css")
    def render_stylesheet() -> Response:
        return Response(render_template("page.css"), mimetype="text/css")

    @app.get("/page.js")
    def render_script() -> Response:
        return Response(render_template("page.js"), mimetype="text/javascript")

    @app.errorhandler(RclabError)
    def render_error(error: RclabError) -> Response:
        return Response(
            str(error), 400 if isinstance(error, UsageError) else 503, mimetype="text/plain"
        )

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    return app
