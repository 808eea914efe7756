"""Reads a cluster's Kubernetes API as Magnum's admin, with limits on time and response size."""

from __future__ import annotations

import http.client
import json
import ssl
import tempfile
import time
from typing import Any
from urllib.parse import urlsplit

from k8s_containerized_driver.errors import DriverError

TIMEOUT_SECONDS = 5
DEADLINE_SECONDS = 20
MAX_BYTES = 64 << 20


class Unreachable(DriverError):
    """The Kubernetes API gave no usable response."""


class KubernetesApi:
    def __init__(self, url: str, ca_certificate: str, identity: str) -> None:
        self.url = url
        # Python's default context is not used, because Magnum's CAs fail its strict checks.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(cadata=ca_certificate)
        with tempfile.NamedTemporaryFile("w", encoding="ascii") as file:
            file.write(identity)
            file.flush()
            self._tls.load_cert_chain(file.name)

    def text(self, path: str) -> tuple[int, str]:
        connection = http.client.HTTPSConnection(
            urlsplit(self.url).netloc, timeout=TIMEOUT_SECONDS, context=self._tls
        )
        deadline, body = time.monotonic() + DEADLINE_SECONDS, bytearray()
        try:
            connection.request("GET", path)
            answer = connection.getresponse()
            while chunk := answer.read1(1 << 20):
                body += chunk
                if len(body) > MAX_BYTES or time.monotonic() > deadline:
                    raise Unreachable(f"The response from {self.url} is too slow or too large")
            return answer.status, body.decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"{self.url} does not answer the conductor: {error}") from None
        finally:
            connection.close()

    def document(self, path: str) -> Any:
        status, text = self.text(path)
        try:
            if status == http.client.OK:
                return json.loads(text)
        except ValueError:
            pass
        raise Unreachable(f"{self.url}{path} returned status {status} instead of a JSON object")
