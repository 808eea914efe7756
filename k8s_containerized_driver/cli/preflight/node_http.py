"""HTTP requests that trust the same CAs as a node: the public CAs and those in node_ca_file."""

from __future__ import annotations

import contextlib
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from k8s_containerized_driver import conf
from k8s_containerized_driver.operations.support import describe

TIMEOUT_SECONDS = 10
# OpenSSL's flag to accept an intermediate CA as a trust anchor. Python 3.9 has no constant for it.
PARTIAL_CHAIN = 0x80000
ADD_THE_CA = (
    f"Put the CA in the file that [{conf.GROUP}] node_ca_file names, which by default is "
    "[drivers] openstack_ca_file."
)
PUBLIC_CAS = Path(requests.utils.DEFAULT_CA_BUNDLE_PATH)


class _CurlTlsAdapter(HTTPAdapter):
    """Verifies TLS as curl and containerd do. Python 3.13 is stricter about CAs by default."""

    def __init__(self, cas: str) -> None:
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.verify_flags |= PARTIAL_CHAIN
        self._tls.load_verify_locations(cas)
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=self._tls)


@contextlib.contextmanager
def trusted_cas() -> Iterator[str]:
    """Yield the path of a file of the CAs that nodes trust."""
    # This host's trust store is not used, because it may have a private CA that nodes lack.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(f"{PUBLIC_CAS.read_text(encoding='utf-8')}\n{describe.ca_bundle()}")
        file.flush()
        yield file.name


def uses_host_trust_store() -> bool:
    """Return whether this check may trust a CA that nodes do not trust."""
    # Linux distributions replace the public CA bundle of requests with the host's trust store.
    return PUBLIC_CAS.resolve().is_relative_to("/etc") and not describe.ca_bundle()


def get(url: str, verify: str | bool, headers: dict[str, str] | None = None) -> requests.Response:
    with requests.Session() as session:
        if isinstance(verify, str):
            session.mount("https://", _CurlTlsAdapter(verify))
        return session.get(url, headers=headers, verify=verify, timeout=TIMEOUT_SECONDS)


def cause(error: BaseException) -> str:
    """Return the root cause's message, without the wrappers that requests and urllib3 add."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
