"""Container images of one layer: packed from files, and pushed to the lab's registry."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import requests

from lab import layout

MEDIA = "application/vnd.oci.image"


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Program:
    source: Path
    file_capabilities: bytes = b""


Content = Mapping[str, Link | Program | str]


def pack(content: Content, layer: Path) -> None:
    """The layer is not compressed: the registry is on the same disk, and CPU is scarce."""
    directories = {str(parent) for name in content for parent in PurePosixPath(name).parents}
    with tarfile.open(layer, "w", format=tarfile.PAX_FORMAT) as tar:
        for name in sorted(directories - {"/"}):
            member = tarfile.TarInfo(name.lstrip("/"))
            member.type, member.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(member)
        for name, item in sorted(content.items()):
            member = tarfile.TarInfo(name.lstrip("/"))
            member.mode = 0o755
            if isinstance(item, Link):
                member.type, member.linkname = tarfile.SYMTYPE, item.target
                tar.addfile(member)
                continue
            data = item.encode() if isinstance(item, str) else item.source.read_bytes()
            if isinstance(item, str) and not item.startswith("#!"):
                member.mode = 0o644
            if isinstance(item, Program) and item.file_capabilities:
                value = item.file_capabilities.decode("utf-8", "surrogateescape")
                member.pax_headers = {"SCHILY.xattr.security.capability": value}
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))


def push(reference: str, layer: Path, entrypoint: str) -> None:
    """`reference` is NAME:TAG. Blobs that the registry has are not sent again."""
    name, tag = reference.split(":")
    base = f"http://{layout.REGISTRY}/v2/{name}"
    layer_blob = _upload(base, layer.read_bytes(), f"{MEDIA}.layer.v1.tar")
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {
            "Cmd" if entrypoint == "/bin/sh" else "Entrypoint": [entrypoint],
            "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"],
        },
        "rootfs": {"type": "layers", "diff_ids": [layer_blob["digest"]]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": f"{MEDIA}.manifest.v1+json",
        "config": _upload(base, json.dumps(config).encode(), f"{MEDIA}.config.v1+json"),
        "layers": [layer_blob],
    }
    requests.put(
        f"{base}/manifests/{tag}",
        data=json.dumps(manifest),
        headers={"Content-Type": f"{MEDIA}.manifest.v1+json"},
        timeout=60,
    ).raise_for_status()


def _upload(base: str, data: bytes, media_type: str) -> dict[str, object]:
    digest = "sha256:" + hashlib.sha256(data).hexdigest()
    if not requests.head(f"{base}/blobs/{digest}", timeout=60).ok:
        location = requests.post(f"{base}/blobs/uploads/", timeout=60).headers["Location"]
        requests.put(location, params={"digest": digest}, data=data, timeout=300).raise_for_status()
    return {"mediaType": media_type, "digest": digest, "size": len(data)}
