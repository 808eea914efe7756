"""Writing a reproducible image layer, and listing the executables in a base image's layers."""

from __future__ import annotations

import hashlib
import io
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Union

from k8s_containerized_driver.cli.imaging.tarballs import CHUNK

# Maps each absolute path in the image to a binary to copy, or to the text of a file.
Content = Mapping[str, Union[Path, str]]
WHITEOUT = ".wh."


def write(content: Content, layer: Path) -> str:
    """Write the layer as a tar, and return its digest."""
    # The layer is not compressed, because zlib's output differs between builds of zlib.
    files = {PurePosixPath(name).relative_to("/"): item for name, item in content.items()}
    directories = {parent for name in files for parent in name.parents if parent.name}
    written: dict[Path, str] = {}
    with tarfile.open(layer, "w", format=tarfile.PAX_FORMAT) as tar:
        for name in sorted(directories | set(files)):
            # By default, a TarInfo is owned by root and has the modification time 0.
            member, item = tarfile.TarInfo(str(name)), files.get(name)
            member.mode = 0o755
            if item is None:
                member.type = tarfile.DIRTYPE
                tar.addfile(member)
            elif isinstance(item, str):
                member.size, member.mode = (
                    len(item.encode()),
                    0o755 if item.startswith("#!") else 0o644,
                )
                tar.addfile(member, io.BytesIO(item.encode()))
            elif item in written:
                member.type, member.linkname = tarfile.LNKTYPE, written[item]
                tar.addfile(member)
            else:
                written[item], member.size = member.name, item.stat().st_size
                with item.open("rb") as source:
                    tar.addfile(member, source)
    checksum = hashlib.sha256()
    with layer.open("rb") as source:
        while chunk := source.read(CHUNK):
            checksum.update(chunk)
    return f"sha256:{checksum.hexdigest()}"


def programs(layers: Iterable[Path]) -> set[str] | None:
    """Return the file names of all executables and symlinks, or None if a layer uses zstd."""
    found: set[PurePosixPath] = set()
    for layer in layers:
        try:
            with tarfile.open(layer) as tar:
                members = {PurePosixPath("/", m.name): m for m in tar if not m.isdir()}
        except tarfile.ReadError:
            return None
        for path, member in members.items():
            if path.name.startswith(WHITEOUT):
                found.discard(path.parent / path.name.removeprefix(WHITEOUT))
            elif member.mode & 0o111 or member.issym():
                found.add(path)
    return {path.name for path in found}
