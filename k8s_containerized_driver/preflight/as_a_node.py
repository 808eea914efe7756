"""HTTP with the trust that a node has: the public CAs, and those of openstack_ca_file."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import requests
import requests.certs

from k8s_containerized_driver.operations import describe

TIMEOUT_SECONDS = 10
ADD_THE_CA = "Put the CA of its certificate in the file that [drivers] openstack_ca_file names."


@contextlib.contextmanager
def trusted_cas() -> Iterator[str]:
    """Not this host's own store, which may have the private CA that nodes lack."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        public = Path(requests.certs.where()).read_text(encoding="utf-8")  # type: ignore[attr-defined]
        file.write(f"{public}\n{describe.ca_bundle()}")
        file.flush()
        yield file.name


def get(url: str, verify: str | bool, headers: dict[str, str] | None = None) -> requests.Response:
    return requests.get(url, headers=headers, verify=verify, timeout=TIMEOUT_SECONDS)


def cause(error: BaseException) -> str:
    """The first error, without the layers that requests and urllib3 put around it."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
