"""Container images: packed from files, and pushed to a registry."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import requests

MEDIA = "application/vnd.oci.image"
INDEX = f"{MEDIA}.index.v1+json"
MANIFEST = f"{MEDIA}.manifest.v1+json"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Program:
    source: Path
    file_capabilities: bytes = b""


Files = dict[str, Link | Program | str]
Layer = Mapping[str, Link | Program | str]


@dataclass(frozen=True)
class Image:
    layers: Sequence[Layer]
    entrypoint: Sequence[str]
    command: Sequence[str] = ()
    user: str = ""
    directory: str = "/"


def push(reference: str, image: Image) -> None:
    """Push HOST/NAME:TAG over plain HTTP.

    Like a public image, it is an index of several platforms. The one for arm64 has no programs.
    """
    host, _, rest = reference.partition("/")
    name, tag = rest.split(":")
    base = f"http://{host}/v2/{name}"
    platforms = {"arm64": Image([{"/platform": "arm64"}], []), "amd64": image}
    manifests = [_push_platform(base, *platform) for platform in platforms.items()]
    _put_manifest(base, INDEX, {"manifests": manifests}, tag)


def _push_platform(base: str, architecture: str, image: Image) -> dict[str, object]:
    layers = [_upload(base, _pack(layer), f"{MEDIA}.layer.v1.tar") for layer in image.layers]
    platform = {"architecture": architecture, "os": "linux"}
    config = {
        **platform,
        "config": {
            "Entrypoint": list(image.entrypoint),
            "Cmd": list(image.command),
            "User": image.user,
            "WorkingDir": image.directory,
            "Env": [PATH],
        },
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
    }
    uploaded = _upload(base, json.dumps(config).encode(), f"{MEDIA}.config.v1+json")
    manifest = _put_manifest(base, MANIFEST, {"config": uploaded, "layers": layers})
    return manifest | {"platform": platform}


def _pack(layer: Layer) -> bytes:
    """Return the layer as an uncompressed tar. The registry is local, and CPU time is scarce."""
    directories = {str(parent) for name in layer for parent in PurePosixPath(name).parents}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for name in sorted(directories - {"/"}):
            member = tarfile.TarInfo(name.lstrip("/"))
            member.type, member.mode = tarfile.DIRTYPE, 0o755
            tar.addfile(member)
        for name, item in sorted(layer.items()):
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
    return packed.getvalue()


def _put_manifest(
    base: str, media_type: str, fields: Mapping[str, object], tag: str | None = None
) -> dict[str, object]:
    data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
    descriptor = _descriptor(data, media_type)
    url = f"{base}/manifests/{tag or descriptor['digest']}"
    requests.put(url, data, headers={"Content-Type": media_type}, timeout=60).raise_for_status()
    return descriptor


def _upload(base: str, data: bytes, media_type: str) -> dict[str, object]:
    descriptor = _descriptor(data, media_type)
    digest = str(descriptor["digest"])
    if not requests.head(f"{base}/blobs/{digest}", timeout=60).ok:
        location = requests.post(f"{base}/blobs/uploads/", timeout=60).headers["Location"]
        requests.put(location, params={"digest": digest}, data=data, timeout=300).raise_for_status()
    return descriptor


def _descriptor(data: bytes, media_type: str) -> dict[str, object]:
    digest = "sha256:" + hashlib.sha256(data).hexdigest()
    return {"mediaType": media_type, "digest": digest, "size": len(data)}
