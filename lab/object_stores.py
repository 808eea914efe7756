"""Real S3 and Swift servers, for the tests of etcd's backups. Their data ends with their block."""

import abc
import hashlib
import hmac
import json
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from lab import layout
from lab.build import conda, python
from lab.build.cache import build_once
from lab.processes import LabError, last_lines, wait_for

SWIFT_PACKAGES = ("swift==2.38.3", "keystonemiddleware")


class Objects(abc.ABC):
    """A bucket or a container, as a test sees it."""

    @abc.abstractmethod
    def call(self, method: str, name: str = "", body: bytes = b"") -> requests.Response:
        """Send a request for an object, or for the whole bucket. Raise if it fails."""

    @abc.abstractmethod
    def names(self) -> list[str]:
        """Return the first page of the objects' names, in order."""

    def read(self, name: str) -> bytes:
        return self.call("GET", name).content

    def write(self, name: str, content: bytes) -> None:
        self.call("PUT", name, content)

    def delete(self, name: str) -> None:
        self.call("DELETE", name)


@dataclass(frozen=True)
class Bucket(Objects):
    url: str
    access_key: str
    secret_key: str = field(repr=False)
    region: str

    def call(self, method: str, name: str = "", body: bytes = b"") -> requests.Response:
        url = f"{self.url}/{quote(name)}" if name else self.url
        headers = self._sign(method, url, hashlib.sha256(body).hexdigest())
        answer = _direct().request(method, url, data=body, headers=headers, timeout=60)
        answer.raise_for_status()
        return answer

    def names(self) -> list[str]:
        return re.findall("<Key>(.*?)</Key>", self.call("GET").content.decode())

    def _sign(self, method: str, url: str, payload: str) -> dict[str, str]:
        now, parts = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), urlsplit(url)
        headers = {"host": parts.netloc, "x-amz-content-sha256": payload, "x-amz-date": now}
        lines, names = [f"{name}:{value}" for name, value in headers.items()], ";".join(headers)
        request = "\n".join([method, parts.path, "", *lines, "", names, payload])
        scope = f"{now[:8]}/{self.region}/s3/aws4_request"
        text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
        signature = f"AWS4{self.secret_key}".encode()
        for part in (*scope.split("/"), text):
            signature = hmac.digest(signature, part.encode(), "sha256")
        credential = f"Credential={self.access_key}/{scope}, SignedHeaders={names}"
        return headers | {
            "Authorization": f"AWS4-HMAC-SHA256 {credential}, Signature={signature.hex()}"
        }


@dataclass(frozen=True)
class Container(Objects):
    url: str
    # A keystoneauth session, of a member of the container's project.
    session: Any

    def call(self, method: str, name: str = "", body: bytes = b"") -> requests.Response:
        url = f"{self.url}/{quote(name)}" if name else self.url
        answer: requests.Response = self.session.request(url, method, data=body, log=False)
        return answer

    def names(self) -> list[str]:
        return self.call("GET").content.decode().splitlines()


@dataclass(frozen=True)
class Swift:
    url: str

    @property
    def endpoint(self) -> str:
        """The URL for Keystone's catalog."""
        return f"{self.url}/v1/AUTH_%(project_id)s"

    def container(self, name: str, session: Any) -> Container:
        """Return a container of the session's project, without creating it."""
        account = self.endpoint % {"project_id": session.get_project_id()}
        return Container(f"{account}/{name}", session)


def install() -> None:
    """Fetch both servers. Call it outside the lab's network, which has no route out."""
    _minio()
    _swift_python()


@contextmanager
def s3(
    address: str,
    bucket: str = "backups",
    *,
    port: int = 0,
    region: str = "us-east-1",
    secret_key: str = "",
) -> Iterator[Bucket]:
    """Run MinIO with one empty bucket. By default the port is a free one and the key is random."""
    netloc = f"{address}:{port or _free_port(address)}"
    keys = secrets.token_hex(10), secret_key or secrets.token_urlsafe(30)
    with tempfile.TemporaryDirectory(prefix="minio-") as home:
        environment = {
            "HOME": home,
            "MINIO_ROOT_USER": keys[0],
            "MINIO_ROOT_PASSWORD": keys[1],
            "MINIO_SITE_REGION": region,
            **dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off"),
        }
        command = [str(_minio()), "server", "--quiet", "--address", netloc, f"{home}/data"]
        ready = f"http://{netloc}/minio/health/cluster"
        with _running("MinIO", command, environment, Path(home), ready):
            made = Bucket(f"http://{netloc}/{bucket}", *keys, region)
            made.call("PUT")
            yield made


@contextmanager
def swift(
    address: str, login: Mapping[str, str], *, port: int = 0, page_size: int = 10000
) -> Iterator[Swift]:
    """Run Swift, for every member of a project. By default the port is a free one.

    `login` has Keystone's URL and the service user that checks tokens, as `Account.login` returns
    them. `page_size` is the most names that one answer lists.
    """
    port = port or _free_port(address)
    url = f"http://{address}:{port}"
    with tempfile.TemporaryDirectory(prefix="swift-") as home:
        settings = {"address": address, "port": port, "login": dict(login), "page_size": page_size}
        Path(home, "settings.json").write_text(json.dumps(settings))
        _, *arguments = layout.module_command("lab.swift_server", home)
        command = [str(_swift_python()), *arguments]
        with _running("Swift", command, {"HOME": home}, Path(home), f"{url}/healthcheck"):
            yield Swift(url)


def _minio() -> Path:
    return conda.install("minio", "minio-server") / "minio"


def _swift_python() -> Path:
    def build(venv: Path) -> None:
        python.create(venv, Path(sys.executable), "--compile-bytecode", *SWIFT_PACKAGES)

    return build_once("swift", "Installing Swift", SWIFT_PACKAGES, build) / "bin/python"


def _free_port(address: str) -> int:
    with socket.create_server((address, 0)) as probe:
        return int(probe.getsockname()[1])


def _direct() -> requests.Session:
    """Return a session that ignores the environment's proxy."""
    session = requests.Session()
    session.trust_env = False
    return session


@contextmanager
def _running(
    name: str, command: Sequence[str], environment: Mapping[str, str], home: Path, ready_url: str
) -> Iterator[None]:
    log = home / "log"

    def is_ready() -> bool:
        if server.poll() is not None:
            raise LabError(f"{name} has exited:\n{last_lines(log.read_text())}")
        try:
            return _direct().get(ready_url, timeout=30).ok
        except requests.ConnectionError:
            return False

    with (
        log.open("w") as output,
        subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as server,
    ):
        try:
            wait_for(f"{name} to start", is_ready, 60)
            yield
        finally:
            server.kill()


if __name__ == "__main__":
    install()
