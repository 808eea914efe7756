"""A cluster template's HTTP proxies. Messages never quote one, since it may hold a password."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote_to_bytes

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec.values import HOST_AND_PORT

FIELDS = ("http_proxy", "https_proxy")


@dataclass(frozen=True)
class Proxy:
    """Proxy settings, with no character that is special in a shell or an environment file."""

    # Keyed by the template field's name, which is also the environment variable's name.
    urls: Mapping[str, str] = field(repr=False)
    exceptions: tuple[str, ...]


def of(fields: Mapping[str, object]) -> Proxy | None:
    given = {name: str(fields.get(name) or "").strip() for name in FIELDS}
    urls = {name: _url(name, text) for name, text in given.items() if text}
    exceptions = re.findall(r"[^\s,;]+", str(fields.get("no_proxy") or "").lower())
    if not urls or "*" in exceptions:
        return None
    return Proxy(urls, tuple(dict.fromkeys(map(_no_proxy_entry, exceptions))))


def _url(name: str, text: str) -> str:
    scheme, rest = re.findall(r"(?s)^(?:([A-Za-z0-9]+)://)?(.*)", text)[0]
    login, _, host = rest.rpartition("@")
    scheme, host = scheme.lower() or "http", host.lower().rstrip("/")
    if scheme not in ("http", "https") or not re.fullmatch(HOST_AND_PORT, host):
        raise Refused(
            f"The template's {name} is not valid: expected http://HOST:PORT or https://HOST:PORT, "
            "with USER:PASSWORD@ before the host if the proxy needs that."
        )
    parts = (quote(unquote_to_bytes(part), safe="") for part in login.split(":", 1))
    return f"{scheme}://{':'.join(parts)}@{host}" if login else f"{scheme}://{host}"


def _no_proxy_entry(text: str) -> str:
    # Turn *.example.org into .example.org, which every client reads as all hosts in that domain.
    entry = text.removeprefix("*") if text.startswith("*.") else text
    if re.fullmatch(r"\.?[a-z0-9_][a-z0-9_.-]*(:[0-9]{1,5})?", entry):
        return entry
    try:
        if "%" not in entry:
            found = ipaddress.ip_network(entry.strip("[]"), strict=False)
            return str(found if "/" in entry else found.network_address)
    except ValueError:
        pass
    shown = "an entry" if "@" in text else ascii(text[:60])
    raise Refused(
        f"The template's no_proxy has {shown}; "
        "it takes hosts, domains, addresses and ranges such as 10.0.0.0/8."
    )
