"""Decodes a server's user data, including the files inside its archives."""

import base64
import email
import io
import json
import tarfile
import urllib.request

import yaml

GZIP_MAGIC = b"\x1f\x8b"


def parts(raw: bytes) -> dict[str, str]:
    found: dict[str, str] = {}
    if raw.startswith(b"{"):
        config = json.loads(raw)
        for entry in config["storage"].pop("files"):
            source = entry["contents"]["source"]
            assert source.startswith("data:")
            found |= unpacked(entry["path"], urllib.request.urlopen(source).read())
        return found | {"ignition": json.dumps(config, indent=1)}
    for number, part in enumerate(email.message_from_bytes(raw).walk()):
        content = part.get_payload(decode=True)
        if not isinstance(content, bytes):
            continue
        text = content.decode(errors="replace")
        name = part.get_filename() or f"part-{number}"
        if text.startswith("#cloud-config"):
            config = yaml.safe_load(text) or {}
            for entry in config.pop("write_files", []):
                found |= _written(entry)
            text = "#cloud-config\n" + yaml.safe_dump(config)
        found[name] = text
    return found


def _written(entry: dict[str, str]) -> dict[str, str]:
    content = entry.get("content", "").encode()
    if entry.get("encoding") in ("b64", "base64"):
        content = base64.b64decode(content)
    return unpacked(entry["path"], content)


def unpacked(path: str, content: bytes) -> dict[str, str]:
    if not content.startswith(GZIP_MAGIC):
        return {path: content.decode(errors="replace")}
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {
            f"{path}:{member.name}": file.read().decode(errors="replace")
            for member in archive
            if (file := archive.extractfile(member))
        }
