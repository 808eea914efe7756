"""Packs files into archives that are small enough for user data."""

from __future__ import annotations

import base64
import io
import tarfile
import zlib
from collections.abc import Mapping

Files = Mapping[str, str]


def pack(files: Files, private: bool = False) -> str:
    """Return a tar.gz in base64. The same files always give the same text."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as tar:
        # Commands compress better after the libraries that they use.
        for name, text in sorted(files.items(), key=lambda item: item[0].replace("/bin/", "/m/")):
            content = text.encode()
            member = tarfile.TarInfo(name.lstrip("/"))
            member.size = len(content)
            member.mode = 0o600 if private else 0o755 if text.startswith("#!") else 0o644
            tar.addfile(member, io.BytesIO(content))
    # A lower memLevel makes shorter blocks, which suits many small files of different kinds.
    gzip = zlib.compressobj(level=9, wbits=31, memLevel=6)
    return base64.b64encode(gzip.compress(buffer.getvalue()) + gzip.flush()).decode()


def unpack(packed: str) -> dict[str, str]:
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(packed))) as tar:
        return {each.name: file.read().decode() for each in tar if (file := tar.extractfile(each))}


def under(directory: str, files: Files) -> dict[str, str]:
    return {f"{directory}/{name.lstrip('/')}": text for name, text in files.items()}


def inside(directory: str, files: Files) -> dict[str, str]:
    """Undo `under`, and leave out the files of other directories."""
    prefix = f"{directory}/"
    return {n.removeprefix(prefix): text for n, text in files.items() if n.startswith(prefix)}
