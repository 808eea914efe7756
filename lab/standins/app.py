"""Serves the Debian mirror of the image `node-bare`, an OIDC issuer, and the APIs of --instant."""

import logging
from collections.abc import Callable
from typing import Any

import flask
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from lab import layout, options, serving
from lab.build import debian
from lab.standins import api, glance, neutron, nova, oidc
from lab.standins.api import ApiError, Document

LOG = logging.getLogger(__name__)
OPEN_TO_ALL = ("versions", "static")
NOVA_FAULTS = {400: "badRequest", 403: "forbidden", 404: "itemNotFound", 409: "conflictingRequest"}


def create(instant: bool) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=debian.MIRROR, static_url_path="/debian")
    app.wsgi_app = ProxyFix(app.wsgi_app)  # type: ignore[method-assign]
    for module in (oidc, glance, neutron, nova) if instant else (oidc,):
        app.register_blueprint(module.routes)
    tokens = api.Tokens()
    for name, view in app.view_functions.items():
        if name.rpartition(".")[2] not in OPEN_TO_ALL and not name.startswith("oidc."):
            app.view_functions[name] = _guarded(view, tokens)
    app.register_error_handler(ApiError, _refusal)
    app.register_error_handler(HTTPException, _unknown_call)
    return app


def _guarded(view: Callable[..., Any], tokens: api.Tokens) -> Callable[..., flask.Response]:
    def guarded(**arguments: str) -> flask.Response:
        flask.g.caller = tokens.caller(flask.request.headers.get("X-Auth-Token", "none"))
        if not api.caller().roles & ({"reader"} if flask.request.method == "GET" else {"member"}):
            raise ApiError(403, "Policy doesn't allow this.", "PolicyNotAuthorized")
        with api.LOCK:
            return flask.make_response(view(**arguments))

    return guarded


def _refusal(error: ApiError) -> tuple[Document, int]:
    if error.status != 404:
        LOG.info("%s %s: %s %.300s", flask.request.method, flask.request.path, error.status, error)
    if flask.request.path.startswith("/neutron"):
        fault = {"NeutronError": {"type": error.kind, "message": str(error), "detail": ""}}
        return fault, error.status
    name = NOVA_FAULTS.get(error.status, "error")
    return {name: {"code": error.status, "message": str(error)}}, error.status


def _unknown_call(error: HTTPException) -> tuple[Document, int]:
    LOG.warning("%s %s: %s", flask.request.method, flask.request.full_path, error.name)
    return _refusal(ApiError(error.code or 500, f"The stand-in answers: {error.name}."))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    serving.serve(create(options.current().instant), layout.STANDINS)
