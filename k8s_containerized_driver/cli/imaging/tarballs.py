"""An image as one file: a tar of skopeo's `dir:` format.

skopeo's own archive formats change the digest: docker-archive drops the manifest, and
oci-archive converts a Docker manifest.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.spec.images import Image

MANIFEST = "manifest.json"
MEMBER = re.compile(r"version|manifest\.json|(?P<sha256>[0-9a-f]{64})(\.manifest\.json)?")
CHUNK = 1 << 20


def path_of(image: Image, directory: Path) -> Path:
    # The separator is not a colon, which scp, tar and removable disks' file systems mishandle.
    return directory / f"{image.name}_{image.tag}.tar"


@contextlib.contextmanager
def writing(tarball: Path) -> Iterator[Path]:
    """Yield a directory to fill, then pack it. The tarball appears only once it is complete."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=tarball.parent) as scratch:
        content, partial = Path(scratch, "content"), Path(scratch, "packed")
        content.mkdir()
        yield content
        with partial.open("wb") as output:
            with tarfile.open(fileobj=output, mode="w", format=tarfile.GNU_FORMAT) as tar:
                # The manifest is written last, so that a truncated tarball has no manifest.
                for path in sorted(content.iterdir(), key=lambda p: (p.name == MANIFEST, p.name)):
                    member = tarfile.TarInfo(path.name)
                    member.size = path.stat().st_size
                    with path.open("rb") as source:
                        tar.addfile(member, source)
            output.flush()
            os.fsync(output.fileno())
        partial.replace(tarball)


def read(tarball: Path, into: Path | None = None) -> bytes:
    """Verify the tarball's checksums and return its manifest. With `into`, also unpack it."""
    damaged = f"{tarball} is damaged, or is not from `images save` or `images build`"
    try:
        with tarfile.open(tarball, "r:") as tar:
            for member in tar:
                known = MEMBER.fullmatch(member.name)
                source = tar.extractfile(member) if member.isfile() else None
                if not known or not source:
                    raise DriverError(f"{damaged}: it holds {member.name!a}.")
                found = _copy_and_hash(source, into / member.name if into else Path(os.devnull))
                if known["sha256"] not in (None, found):
                    raise DriverError(f"{damaged}: {member.name} does not match its checksum.")
                if member.name == MANIFEST:
                    source.seek(0)
                    return source.read()
    except tarfile.TarError as error:
        raise DriverError(f"{damaged}: {error}.") from None
    raise DriverError(f"{damaged}: it ends before its manifest.")


def _copy_and_hash(source: IO[bytes], target: Path) -> str:
    checksum = hashlib.sha256()
    with target.open("wb") as output:
        while chunk := source.read(CHUNK):
            checksum.update(chunk)
            output.write(chunk)
    return checksum.hexdigest()
