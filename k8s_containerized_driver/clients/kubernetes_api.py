"""Reading a cluster's API as Magnum's admin. Every call has a deadline and a limit of size."""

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
    """The API gave no answer that can be used."""


class KubernetesApi:
    def __init__(self, url: str, ca_certificate: str, identity: str) -> None:
        self.url = url
        # Not the default context, whose strict checks Magnum's CAs do not pass.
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
                    raise Unreachable(f"{self.url} is too slow or too long in its answer")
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
        raise Unreachable(f"{self.url}{path} gave {status}, and not the object")
