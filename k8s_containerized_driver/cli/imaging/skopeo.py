"""All that is asked of skopeo, which is the only way that this package reaches a registry."""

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

ASK_SECONDS = 120
COPY_SECONDS = 3600
REMEDIES = {
    "HTTP response to HTTPS client": "Give --insecure-registry for a registry without TLS.",
    "unknown authority": "Give its CA with --ca-file.",
    "unauthorized|authentication required|denied": "A login goes in --authfile.",
}


@dataclass(frozen=True)
class Remote:
    """An image in a registry."""

    repository: str
    tag: str
    digest: str | None = None

    def __str__(self) -> str:
        # skopeo refuses a name that has both.
        return self.repository + (f"@{self.digest}" if self.digest else f":{self.tag}")


@dataclass(frozen=True)
class Skopeo:
    """A Path here is a directory in skopeo's `dir:` format, which keeps manifests as they are."""

    insecure_registries: Collection[str] = ()
    certificates: Path | None = None
    authfile: Path | None = None

    def manifest(self, image: Remote) -> bytes:
        words = ["inspect", "--raw", *self._access(image, ""), _name(image)]
        found = _run(words, ASK_SECONDS, f"cannot read {image}")
        # A portal in the way answers 200 to everything.
        if b'"schemaVersion"' not in found:
            raise DriverError(f"cannot read {image}: the answer is no image's manifest.")
        return found

    def manifest_if_any(self, image: Remote) -> bytes | None:
        """Registries have many ways of saying no, so any answer but a manifest counts as one."""
        try:
            return self.manifest(image)
        except _Answered:
            return None

    def copy(self, source: Remote | Path, target: Remote | Path) -> None:
        """With every architecture, and not a byte changed: either would change the digest."""
        self._copy(["copy", "--all", "--preserve-digests"], source, target)

    def fetch(self, source: Remote, architecture: str, target: Path) -> None:
        self._copy(
            ["--override-os=linux", f"--override-arch={architecture}", "copy"], source, target
        )

    def _copy(self, command: list[str], source: Remote | Path, target: Remote | Path) -> None:
        # A signature that is kept outside the registry has nowhere to go, and would fail the copy.
        command += ["--quiet", "--remove-signatures", "--retry-times=3"]
        command += [*self._access(source, "src-"), *self._access(target, "dest-")]
        failure = (
            f"cannot copy to {target}" if isinstance(target, Remote) else f"cannot get {source}"
        )
        _run([*command, _name(source), _name(target)], COPY_SECONDS, failure)

    def _access(self, place: Remote | Path, side: str) -> list[str]:
        if isinstance(place, Path):
            return []
        insecure = place.repository.partition("/")[0] in self.insecure_registries
        settings = {
            "tls-verify": "false" if insecure else None,
            "cert-dir": self.certificates,
            "authfile": self.authfile,
        }
        return [f"--{side}{name}={value}" for name, value in settings.items() if value]


class _Answered(DriverError):
    """skopeo failed, but not for want of a connection."""


@contextlib.contextmanager
def ready(
    insecure_registries: Collection[str], ca_file: Path | None, authfile: Path | None
) -> Iterator[Skopeo]:
    """Refuses at once what would otherwise fail for every image."""
    if not shutil.which("skopeo"):
        raise Refused("This needs skopeo 1.6 or later, which is not on the PATH. Install it.")
    if b"--preserve-digests" not in _run(["copy", "--help"], ASK_SECONDS, "skopeo does not run"):
        raise Refused("This skopeo cannot preserve digests. Install 1.6 or later.")
    if authfile:
        _check_authfile(authfile)
    with tempfile.TemporaryDirectory() as directory:
        if ca_file:
            _check_ca_file(ca_file)
            # skopeo takes only a directory, and in it only this ending.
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
    remedies = [remedy for sign, remedy in REMEDIES.items() if re.search(sign, cause)]
    kind = DriverError if re.search("pinging container registry|dial tcp", cause) else _Answered
    raise kind(" ".join([f"{failure}: {cause}.", *remedies]))


def _cause(said: str) -> str:
    """skopeo's last log record, without its time, its level and the name that it was given."""
    records = re.findall(r'\bmsg="(.*)"', said)
    text = records[-1].replace("\\n", " ").replace("\\", "") if records else said
    text = re.sub(r'^(Error parsing image name|initializing source) "?docker://\S+ ', "", text)
    return " ".join(text.split()).rstrip(".")
