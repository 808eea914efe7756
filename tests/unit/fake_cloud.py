"""Canned answers on loopback, for the real openstacksdk, heatclient and keystoneclient to call."""

import http.server
import json
import logging
import threading
from urllib.parse import parse_qsl, urlsplit

from keystoneauth1 import access, fixture, session
from keystoneauth1.identity.access import AccessInfoPlugin
from oslo_config import fixture as config
from oslotest import base

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud

PROJECT = "0" * 32
ENDPOINTS = {
    "identity": "/identity/v3",
    "orchestration": "/heat",
    "compute": "/compute/v2.1",
    "network": "/network",
    "image": "/image",
    "volumev3": f"/volume/v3/{PROJECT}",
    "load-balancer": "/octavia",
}
VERSIONS = {
    "/identity/v3": {"id": "v3.14"},
    "/compute/v2.1": {"id": "v2.1", "min_version": "2.1", "version": "2.100"},
    "/network/v2.0": {"id": "v2.0"},
    "/image/v2": {"id": "v2.16"},
    "/volume/v3": {"id": "v3.0", "min_version": "3.0", "version": "3.71"},
    "/octavia/v2": {"id": "v2.28"},
}

# stestr would print every request, and a warning for every quota that a test leaves unreadable.
for noisy in (
    "keystoneauth",
    "stevedore",
    "urllib3",
    "k8s_containerized_driver",
):
    logging.getLogger(noisy).setLevel(logging.ERROR)


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        request, query = f"{self.command} {url.path.rstrip('/')}", dict(parse_qsl(url.query))
        self.server.requests.append((request, query))
        found = self.server.answers.get(request, (404, {}))
        found = found(query) if callable(found) else found
        status, body = found if isinstance(found, tuple) else (200, found)
        is_page = isinstance(body, bytes)
        content = body if is_page else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Subject-Token", "token")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        """Keep the tests' output quiet."""


class CloudTest(base.BaseTestCase):
    """`answers` maps "METHOD PATH" to a body, to (status, body), or to a function of the query."""

    def setUp(self):
        super().setUp()
        self.useFixture(config.Config(magnum_api.CONF))
        server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
        self.answers, self.requests = server.answers, server.requests = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"

        self.token = fixture.V3Token(project_id=PROJECT)
        for service, path in ENDPOINTS.items():
            self.token.add_service(service).add_endpoint("public", self.url + path)
        for path, version in VERSIONS.items():
            listed = {**version, "status": "CURRENT", "links": [{"rel": "self", "href": path}]}
            self.answers[f"GET {path}"] = {"version": listed}
            self.answers[f"GET {path.rpartition('/')[0]}"] = {"versions": [listed]}
        self.answers["GET /identity/v3/auth/tokens"] = self.token
        login = AccessInfoPlugin(access.create(body=self.token, auth_token="token"))
        self.session = session.Session(login)
        self.cloud = Cloud(self.session)

    def listing(self, path, kind, *records):
        """Answer with the records that pass the query's filters, one to a page."""

        def page(query):
            filters = {k: v for k, v in query.items() if k not in ("marker", "limit")}
            found = [r for r in records if all(str(r.get(k)) == v for k, v in filters.items())]
            start = [None, *(each["id"] for each in found)].index(query.get("marker"))
            body = {kind: found[start : start + 1]}
            if found[start + 1 :]:
                more = {**filters, "marker": found[start]["id"]}
                text = "&".join(f"{name}={value}" for name, value in more.items())
                if kind == "images":
                    body["next"] = f"/v2/images?{text}"
                else:
                    body[f"{kind}_links"] = [{"rel": "next", "href": f"{self.url}{path}?{text}"}]
            return body

        self.answers[f"GET {path}"] = page

    def refusal(self, kind, call, *arguments):
        return str(self.assertRaises(kind, call, *arguments))
