"""The wrapper around skopeo, through which the `images` commands reach registries."""

from __future__ import annotations

import contextlib
import json
import re
import shutil
import ssl
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from k8s_containerized_driver.errors import DriverError, Refused

INSPECT_SECONDS = 120
COPY_SECONDS = 3600
REMEDIES = {
    "HTTP response to HTTPS client": "Give --insecure-registry for a registry without TLS.",
    "unknown authority": "Give its CA with --ca-file.",
    "unauthorized|authentication required|denied": "Give credentials with --authfile.",
}


@dataclass(frozen=True)
class Remote:
    """An image in a registry."""

    repository: str
    tag: str
    digest: str | None = None

    def __str__(self) -> str:
        # skopeo refuses a reference that has both a tag and a digest.
        return self.repository + (f"@{self.digest}" if self.digest else f":{self.tag}")


@dataclass(frozen=True)
class Skopeo:
    """Runs skopeo. A Path is a directory in the `dir:` format, which preserves manifests."""

    insecure_registries: Collection[str] = ()
    certificates: Path | None = None
    authfile: Path | None = None

    def manifest(self, image: Remote) -> bytes:
        words = ["inspect", "--raw", *self._access_flags(image, ""), _name(image)]
        found = _run(words, INSPECT_SECONDS, f"cannot read {image}")
        # A captive portal answers every request with status 200.
        if b'"schemaVersion"' not in found:
            raise DriverError(f"cannot read {image}: the response is not an image manifest.")
        return found

    def manifest_if_any(self, image: Remote) -> bytes | None:
        """Return the image's manifest, or None if the registry answers with an error."""
        # Registries report a missing image in many ways, so every error response counts as missing.
        try:
            return self.manifest(image)
        except _RegistryError:
            return None

    def copy(self, source: Remote | Path, target: Remote | Path) -> None:
        """Copy all architectures of the image unchanged, so that its digest stays the same."""
        self._copy(["copy", "--all", "--preserve-digests"], source, target)

    def fetch(self, source: Remote, architecture: str, target: Path) -> None:
        self._copy(
            ["--override-os=linux", f"--override-arch={architecture}", "copy"], source, target
        )

    def _copy(self, command: list[str], source: Remote | Path, target: Remote | Path) -> None:
        # Drop signatures that are stored outside the registry, because they would fail the copy.
        command += ["--quiet", "--remove-signatures", "--retry-times=3"]
        command += [*self._access_flags(source, "src-"), *self._access_flags(target, "dest-")]
        failure = (
            f"cannot copy to {target}" if isinstance(target, Remote) else f"cannot get {source}"
        )
        _run([*command, _name(source), _name(target)], COPY_SECONDS, failure)

    def _access_flags(self, place: Remote | Path, side: str) -> list[str]:
        if isinstance(place, Path):
            return []
        insecure = place.repository.partition("/")[0] in self.insecure_registries
        settings = {
            "tls-verify": "false" if insecure else None,
            "cert-dir": self.certificates,
            "authfile": self.authfile,
        }
        return [f"--{side}{name}={value}" for name, value in settings.items() if value]


class _RegistryError(DriverError):
    """skopeo failed for a reason other than a connection error."""


@contextlib.contextmanager
def ready(
    insecure_registries: Collection[str], ca_file: Path | None, authfile: Path | None
) -> Iterator[Skopeo]:
    """Yield a Skopeo, after checking the program, the credentials file and the CA file."""
    if not shutil.which("skopeo"):
        raise Refused(
            "This command needs skopeo 1.6 or later, which is not on the PATH. Install it."
        )
    if b"--preserve-digests" not in _run(
        ["copy", "--help"], INSPECT_SECONDS, "skopeo does not run"
    ):
        raise Refused("This skopeo cannot preserve digests. Install 1.6 or later.")
    if authfile:
        _check_authfile(authfile)
    with tempfile.TemporaryDirectory() as directory:
        if ca_file:
            _check_ca_file(ca_file)
            # skopeo reads CAs only from a directory, and only from files named *.crt.
            shutil.copyfile(ca_file, Path(directory, "ca.crt"))
        yield Skopeo(insecure_registries, Path(directory) if ca_file else None, authfile)


def _check_authfile(path: Path) -> None:
    try:
        json.loads(path.read_bytes())
    except OSError as error:
        raise Refused(f"Cannot read --authfile {path}: {error.strerror}.") from None
    except ValueError:
        raise Refused(f"--authfile {path} is not JSON. `skopeo login` writes one.") from None


def _check_ca_file(path: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except ssl.SSLError:
        raise Refused(f"--ca-file {path} holds no certificate in PEM.") from None
    except OSError as error:
        raise Refused(f"Cannot read --ca-file {path}: {error.strerror}.") from None


def _name(place: Remote | Path) -> str:
    return f"dir:{place}" if isinstance(place, Path) else f"docker://{place}"


def _run(words: Sequence[str], seconds: int, failure: str) -> bytes:
    try:
        done = subprocess.run(
            ["skopeo", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise DriverError(f"{failure}: skopeo had not finished after {seconds} seconds.") from None
    if not done.returncode:
        return done.stdout
    cause = _cause(done.stderr.decode(errors="replace")) or f"skopeo exited with {done.returncode}"
    remedies = [remedy for pattern, remedy in REMEDIES.items() if re.search(pattern, cause)]
    kind = (
        DriverError if re.search("pinging container registry|dial tcp", cause) else _RegistryError
    )
    raise kind(" ".join([f"{failure}: {cause}.", *remedies]))


def _cause(stderr: str) -> str:
    """Return skopeo's last log message, without the time, the level and the image name."""
    records = re.findall(r'\bmsg="(.*)"', stderr)
    text = records[-1].replace("\\n", " ").replace("\\", "") if records else stderr
    text = re.sub(r'^(Error parsing image name|initializing source) "?docker://\S+ ', "", text)
    return " ".join(text.split()).rstrip(".")
