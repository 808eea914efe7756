"""Finding and inspecting binaries. They are never run, because they may be for another CPU."""

from __future__ import annotations

import mmap
import re
import shutil
import struct
import tarfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from k8s_containerized_driver.errors import Refused

# Where to look for a binary, so that any level of an unpacked release can be given.
SEARCH_DIRECTORIES = (".", "bin", "server/bin", "kubernetes/server/bin")
# The start of a 64-bit, little-endian ELF file.
ELF = b"\x7fELF\x02\x01"
ELF_MACHINES = {62: "amd64", 183: "arm64", 21: "ppc64le"}
PT_INTERP = 3
# Matches the version that Go's linker sets with -X. Only such strings end with a NUL.
LINKED_VERSION = re.compile(rb"(v1\.\d+\.\d+)(?:[-+][\w.+-]{1,60})?\0")


@dataclass(frozen=True)
class Binary:
    path: Path
    architecture: str
    # The path of the dynamic loader, or None for a statically linked binary.
    loader: str | None


def find(given: Path, names: Collection[str], scratch: Path) -> dict[str, Binary]:
    """Return the named binaries in `given`: a directory, or a tarball to unpack in `scratch`."""
    try:
        directory = given if given.is_dir() else _unpack(given, names, scratch)
        found = {}
        for name in names:
            paths = [directory / place / name for place in SEARCH_DIRECTORIES]
            path = next(filter(Path.is_file, paths), None)
            if not path:
                raise Refused(f"There is no {name} in {given}.")
            found[name] = _examine(path, f"{name} in {given}")
        return found
    except (tarfile.TarError, EOFError, zlib.error):
        raise Refused(f"{given} is neither a directory nor a whole tarball.") from None
    except OSError as error:
        raise Refused(
            f"Cannot read {error.filename or given}: {error.strerror or error}."
        ) from None


def kubernetes_versions(binary: Binary) -> set[str]:
    """Return the Kubernetes versions that were linked into the binary, without their suffixes."""
    with binary.path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with content:
        return {version.decode() for version in LINKED_VERSION.findall(content)}


def _unpack(tarball: Path, names: Collection[str], scratch: Path) -> Path:
    scratch.mkdir()
    with tarfile.open(tarball) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if name in names and member.isfile() and (source := tar.extractfile(member)):
                with (scratch / name).open("wb") as output:
                    shutil.copyfileobj(source, output)
    return scratch


def _examine(path: Path, described: str) -> Binary:
    with path.open("rb") as file:
        header = file.read(64)
        try:
            machine, table, entry_size, count = struct.unpack("<18xH12xQ14xHH6x", header)
            if not header.startswith(ELF) or machine not in ELF_MACHINES:
                raise ValueError
            loader = None
            for index in range(count):
                file.seek(table + index * entry_size)
                kind, offset, size = struct.unpack("<I4xQ16xQ", file.read(40))
                if offset + size > path.stat().st_size:
                    raise ValueError
                if kind == PT_INTERP:
                    file.seek(offset)
                    loader = file.read(size).rstrip(b"\0").decode()
        except (struct.error, ValueError):
            known = ", ".join(ELF_MACHINES.values())
            raise Refused(f"{described} is not a whole Linux program for one of {known}.") from None
    return Binary(path, ELF_MACHINES[machine], loader)
