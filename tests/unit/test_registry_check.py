"""The registry's check, against one that wants a token from strangers, as the public ones do."""

import http.server
import ssl
import subprocess
import threading

import fixtures
from oslotest import base

from k8s_containerized_driver.cli.preflight import findings, registry

DIGEST = "sha256:" + "a" * 64


class Registry(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = 200, b'{"schemaVersion": 2}'
        if self.path.startswith("/token?"):
            body = b'{"token": "t"}' if "private" not in self.path else b'{"token": "weak"}'
        elif "portal" in self.path:
            body = b"<html>Log in</html>"
        elif self.headers["Authorization"] != "Bearer t":
            status = 401
        elif self.path.removeprefix("/v2/k8s/etcd/manifests/") not in ("1", DIGEST):
            status = 404
        self.send_response(status)
        realm = f"{self.server.scheme}://127.0.0.1:{self.server.server_port}/token"
        self.send_header("WWW-Authenticate", f'Bearer realm="{realm}",scope="{self.path}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def serve(test, tls=None):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry)
    server.scheme = "https" if tls else "http"
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)
    return f"127.0.0.1:{server.server_port}"


class Tags(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.host = serve(self)

    def problem(self, image):
        return registry.problem(f"{self.host}/k8s/{image}", "", (self.host,))

    def test_an_image_is_found_by_its_tag_or_else_by_its_digest(self):
        self.assertIsNone(self.problem("etcd:1"))
        self.assertIsNone(self.problem(f"etcd:2@{DIGEST}"))

    def test_one_that_is_missing_or_private_fails(self):
        for image, words in (
            ("etcd:2", "etcd:2 is not there."),
            ("portal:1", "is not there."),
            ("private:1", "needs a login"),
        ):
            found = self.problem(image)
            self.assertEqual(findings.FAIL, found.level)
            self.assertIn(words, found.text)

    def test_a_registry_that_does_not_answer_is_only_a_warning(self):
        self.host = "127.0.0.1:9"
        self.assertEqual(findings.WARN, self.problem("etcd:1").level)


class Trust(base.BaseTestCase):
    def test_a_ca_that_curl_accepts_is_accepted_and_a_stranger_is_not(self):
        """It has no key usage, which Python 3.13 by default insists on."""
        place = self.useFixture(fixtures.TempDir()).path
        for name, more in (
            ("ca", ""),
            ("other", ""),
            ("server", "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1"),
        ):
            command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            command += f" -subj /CN={name} -out {name}.crt -keyout {name}.key {more}"
            subprocess.run(command.split(), cwd=place, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(f"{place}/server.crt", f"{place}/server.key")
        image = f"{serve(self, tls)}/k8s/etcd:1"
        self.assertIsNone(registry.problem(image, f"{place}/ca.crt", ()))
        self.assertIn("openstack_ca_file", registry.problem(image, f"{place}/other.crt", ()).remedy)
