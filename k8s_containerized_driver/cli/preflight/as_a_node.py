"""HTTP with the trust that a node has: the public CAs, and those of node_ca_file."""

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
# An intermediate CA will do as the root. Python 3.9 has no name for this flag.
PARTIAL_CHAIN = 0x80000
ADD_THE_CA = (
    f"Put the CA in the file that [{conf.GROUP}] node_ca_file names, which by default is "
    "[drivers] openstack_ca_file."
)
PUBLIC_CAS = Path(requests.utils.DEFAULT_CA_BUNDLE_PATH)


class _LikeCurl(HTTPAdapter):
    """From 3.13 on, Python by default refuses CAs that curl and containerd accept."""

    def __init__(self, cas: str) -> None:
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.verify_flags |= PARTIAL_CHAIN
        self._tls.load_verify_locations(cas)
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options, ssl_context=self._tls)


@contextlib.contextmanager
def trusted_cas() -> Iterator[str]:
    """Not this host's own store, which may have the private CA that nodes lack."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(f"{PUBLIC_CAS.read_text(encoding='utf-8')}\n{describe.ca_bundle()}")
        file.flush()
        yield file.name


def may_trust_more() -> bool:
    """Distributions make their own store stand for the public CAs."""
    return PUBLIC_CAS.resolve().is_relative_to("/etc") and not describe.ca_bundle()


def get(url: str, verify: str | bool, headers: dict[str, str] | None = None) -> requests.Response:
    with requests.Session() as session:
        if isinstance(verify, str):
            session.mount("https://", _LikeCurl(verify))
        return session.get(url, headers=headers, verify=verify, timeout=TIMEOUT_SECONDS)


def cause(error: BaseException) -> str:
    """The first error, without the layers that requests and urllib3 put around it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
