"""The registry's check, against one that wants a token from strangers, as the public ones do."""

import http.server
import threading

from oslotest import base

from k8s_containerized_driver.preflight import findings, registry

DIGEST = "sha256:" + "a" * 64


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = 200, b"{}"
        if self.path.startswith("/token?"):
            body = b'{"token": "t"}' if "private" not in self.path else b'{"token": "weak"}'
        elif self.headers["Authorization"] != "Bearer t":
            status = 401
        elif self.path.removeprefix("/v2/k8s/etcd/manifests/") not in ("1", DIGEST):
            status = 404
        self.send_response(status)
        realm = f"http://127.0.0.1:{self.server.server_port}/token"
        self.send_header("WWW-Authenticate", f'Bearer realm="{realm}",scope="{self.path}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Tags(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.host = f"127.0.0.1:{server.server_port}"

    def problem(self, image):
        return registry.problem(f"{self.host}/k8s/{image}", "", (self.host,))

    def test_an_image_is_found_by_its_tag_or_else_by_its_digest(self):
        self.assertIsNone(self.problem("etcd:1"))
        self.assertIsNone(self.problem(f"etcd:2@{DIGEST}"))

    def test_one_that_is_missing_or_private_fails(self):
        for image, words in (("etcd:2", "etcd:2 is not there."), ("private:1", "needs a login")):
            found = self.problem(image)
            self.assertEqual(findings.FAIL, found.level)
            self.assertIn(words, found.text)

    def test_a_registry_that_does_not_answer_is_only_a_warning(self):
        self.host = "127.0.0.1:9"
        self.assertEqual(findings.WARN, self.problem("etcd:1").level)
