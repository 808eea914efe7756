"""Parsers for the values of labels. Each raises ValueError, saying what it expects."""

from __future__ import annotations

import ipaddress
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from k8s_containerized_driver.spec import admission, releases

TRUE = ("true", "t", "yes", "y", "on", "1")
FALSE = ("false", "f", "no", "n", "off", "0")
# From 1 to 65535.
PORT = r"(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
HOST_AND_PORT = rf"[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:{PORT})?"
TAG = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
DIGEST = r"@(?i:sha256:[0-9a-f]{64})"
IMAGE_PATH = r"(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*"


@dataclass(frozen=True)
class Kind:
    name: str
    parse: Callable[[str], Any]
    takes_commas: bool = False
    # Formats a parsed value as a user would type it.
    spell: Callable[[Any], str] = str


def _matching(pattern: str, text: str, expected: str) -> re.Match[str]:
    match = re.fullmatch(pattern, text)
    if not match:
        raise ValueError(f"expected {expected}")
    return match


def _boolean(text: str) -> bool:
    if text.lower() not in TRUE + FALSE:
        raise ValueError("expected true or false")
    return text.lower() in TRUE


def integer(low: int, high: int) -> Kind:
    def parse(text: str) -> int:
        expected = f"a whole number from {low} to {high}"
        number = int(_matching(r"([0-9]{1,9})(\.0)?", text, expected)[1])
        if not low <= number <= high:
            raise ValueError(f"expected {expected}")
        return number

    return Kind(f"{low} to {high}", parse)


def _gibibytes(text: str) -> int:
    expected = "a whole number of GiB, such as 20 or 20G"
    return int(_matching(r"([0-9]{1,6})(\.0)? ?(g|gb|gi|gib)?", text.lower(), expected)[1])


def choice(*options: str) -> Kind:
    def parse(text: str) -> str:
        for option in options:
            if option.lower() == text.lower():
                return option
        raise ValueError(f"expected {' or '.join(options)}")

    return Kind(" or ".join(options), parse)


def _cidr(text: str) -> ipaddress.IPv4Network:
    try:
        interface = ipaddress.IPv4Interface(text)
    except ValueError:
        raise ValueError("expected an IPv4 range, such as 10.1.0.0/16") from None
    if interface.ip != interface.network.network_address:
        raise ValueError(f"that is an address inside a range; the range is {interface.network}")
    return interface.network


def _items(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", text)))


def _cidrs(text: str) -> tuple[ipaddress.IPv4Network, ...]:
    ranges = tuple(sorted({_cidr(item) for item in _items(text)}))
    if not ranges:
        raise ValueError("expected IPv4 ranges, such as 192.0.2.0/24,198.51.100.7")
    return ranges


def _plugins(text: str) -> tuple[str, ...]:
    expected = "names of admission plugins, such as AlwaysPullImages"
    names = (_matching("[A-Za-z][A-Za-z_-]*", item, expected)[0] for item in _items(text))
    return tuple(dict.fromkeys(map(admission.canonical, names)))


def _flags(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(text))
    except ValueError:
        raise ValueError("a quote is not closed, or a backslash ends it") from None


def _kube_tag(text: str) -> str:
    if "@sha256:" in text:
        raise ValueError(
            "the tag applies to five images, so pin each one in the label image_digests"
        )
    pattern = r"[vV]?(1\.[1-9][0-9]?\.(?:0|[1-9][0-9]{0,2})(?:-[A-Za-z0-9_.-]{1,40})?)"
    tag = "v" + _matching(pattern, text, f"a full version, such as {releases.DEFAULT_TAG}")[1]
    releases.of(tag)
    return tag


def _image_tag(text: str) -> str:
    match = _matching(f"({TAG})({DIGEST})?", text, "the tag of an image, or TAG@sha256:DIGEST")
    return match[1] + (match[2] or "").lower()


def _pins(text: str) -> tuple[str, ...]:
    """Parse image pins. A full reference, as `images list` prints it, is accepted too."""
    found: dict[str, str] = {}
    for item in _items(text):
        pattern = f"([A-Za-z0-9-]+):({TAG})({DIGEST})"
        match = _matching(pattern, item.rpartition("/")[2], "a list of NAME:TAG@sha256:DIGEST")
        image, digest = f"{match[1].lower()}:{match[2]}", match[3].lower()
        if found.setdefault(image, digest) != digest:
            raise ValueError(f"it gives {image} two digests")
    if not found:
        raise ValueError("expected a list of NAME:TAG@sha256:DIGEST")
    return tuple(map("".join, found.items()))


def _registry_prefix(text: str) -> str:
    expected = "a registry and a path, with no scheme or password, such as reg.example:5000/k8s/"
    prefix = _matching(HOST_AND_PORT + IMAGE_PATH, text.lower().rstrip("/"), expected)[0]
    host = prefix.partition("/")[0]
    # As in Docker, a first component that cannot be a host name is a Docker Hub account.
    on_hub = host != "localhost" and "." not in host and ":" not in host
    return f"docker.io/{prefix}/" if on_hub else f"{prefix}/"


def registry_host(text: str) -> str:
    host = text.strip().lower().removeprefix("http://").removeprefix("https://").partition("/")[0]
    return _matching(HOST_AND_PORT, host, "a host and a port, such as reg.example:5000")[0]


def _name(text: str) -> str:
    return _matching(r".{1,255}", text, "a name of one line and at most 255 characters")[0]


def _word(text: str) -> str:
    return _matching(r"[A-Za-z0-9_.:/@~-]{1,255}", text, "letters, digits and _ . : / @ ~ -")[0]


def _provider(text: str) -> str:
    """Parse a provider's name. Octavia is case-sensitive, so only known names are lowercased."""
    name = _matching(r"[A-Za-z0-9_.-]{1,64}", text, "a provider's name, such as amphora or ovn")[0]
    return name.lower() if name.lower() in ("amphora", "amphorav2", "octavia", "ovn") else name


def _https_url(text: str) -> str:
    """Parse an https URL. Its case is kept, because OIDC issuers are compared exactly."""
    pattern = rf"(?ai)https(://{HOST_AND_PORT}(/[a-z0-9_.:/~%-]*)?)"
    match = _matching(pattern, text, "an https URL, with no login and no query")
    return f"https{match[1]}"


def _backup_url(text: str) -> str:
    store = rf"(?i:https?://{HOST_AND_PORT}/|swift://)"
    part = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}"
    expected = "https://HOST/BUCKET for S3 or swift://CONTAINER, with an optional path and no login"
    match = _matching(rf"(?a)(?P<store>{store})(?P<path>{part}(/{part}){{0,8}})/?", text, expected)
    return match["store"].lower() + match["path"]


def _commas(items: tuple[object, ...]) -> str:
    return ",".join(map(str, items))


BOOLEAN = Kind("true or false", _boolean, spell=lambda value: str(value).lower())
GIBIBYTES = Kind("GiB", _gibibytes)
CIDR = Kind("IPv4 range", _cidr)
CIDRS = Kind("list of IPv4 ranges", _cidrs, takes_commas=True, spell=_commas)
PLUGINS = Kind("list of names", _plugins, takes_commas=True, spell=_commas)
FLAGS = Kind("flags", _flags, takes_commas=True, spell=shlex.join)
KUBE_TAG = Kind("version", _kube_tag)
IMAGE_TAG = Kind("image tag", _image_tag)
PINS = Kind("list of images", _pins, takes_commas=True, spell=_commas)
REGISTRY_PREFIX = Kind("registry and path", _registry_prefix)
NAME = Kind("name", _name)
WORD = Kind("word", _word)
PROVIDER = Kind("name", _provider)
HTTPS_URL = Kind("https URL", _https_url)
BACKUP_URL = Kind("URL", _backup_url)
