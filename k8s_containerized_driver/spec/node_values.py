"""Parsers for the labels that list a node's zones, networks, ports, registries and sysctls."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from k8s_containerized_driver.spec import values

MAX_ITEMS = 32
DOCKER_HUB = ("index.docker.io", "registry-1.docker.io")
# The pod network needs the first two. kubelet sets the others whenever it starts.
RESERVED_SYSCTLS = (
    *("net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"),
    *("vm.overcommit_memory", "vm.panic_on_oom", "kernel.panic", "kernel.panic_on_oops"),
)


class Ports(NamedTuple):
    protocol: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.protocol}/{self.first}" + f"-{self.last}" * (self.last != self.first)


def _list(name: str, parse: Callable[[str], Any], spell: Callable[[Any], str] = str) -> values.Kind:
    """Return the kind for a list whose items may hold spaces."""

    def parse_all(text: str) -> tuple[Any, ...]:
        items = [item.strip() for item in re.split(r"[,;\r\n]", text) if item.strip()]
        if not 1 <= len(items) <= MAX_ITEMS:
            raise ValueError(f"expected from 1 to {MAX_ITEMS} items, with commas between them")
        return tuple(dict.fromkeys(map(parse, items)))

    def spell_all(items: Iterable[Any]) -> str:
        return ",".join(map(spell, items))

    return values.Kind(name, parse_all, takes_commas=True, spell=spell_all)


def _ports(text: str) -> Ports:
    pattern = rf"(?:(tcp|udp)/)?({values.PORT})(?: ?- ?({values.PORT}))?(?:/(tcp|udp))?"
    match = re.fullmatch(pattern, text.lower())
    if not match or (match[1] and match[4]) or int(match[3] or match[2]) < int(match[2]):
        raise ValueError("expected ports from 1 to 65535, such as 9100,udp/7946,8000-8010")
    return Ports(match[1] or match[4] or "tcp", int(match[2]), int(match[3] or match[2]))


def registry(text: str) -> str:
    """Return a registry as an image's name has it."""
    host = values.registry_host(text)
    return "docker.io" if host in DOCKER_HUB else host


def _mirror(text: str) -> tuple[str, str]:
    name, _, url = text.lower().partition("=")
    pattern = rf"(https?://)?(?P<rest>{values.HOST_AND_PORT}{values.IMAGE_PATH})/?"
    if not (match := re.fullmatch(pattern, url.strip())):
        raise ValueError(
            "expected mirrors with no login, such as docker.io=https://reg.example/hub"
        )
    return registry(name), (match[1] or "https://") + match["rest"]


def _sysctl(text: str) -> tuple[str, str]:
    match = re.fullmatch(r"(?a)(\w[\w-]*(?:\.[\w-]+)+)\s*=\s*([\w./%+-][\w./%+ \t-]*)", text)
    if not match:
        raise ValueError("expected kernel parameters, such as vm.max_map_count=262144")
    if match[1].lower() in RESERVED_SYSCTLS:
        raise ValueError(f"Kubernetes needs its own value of {match[1].lower()}")
    return match[1].lower(), " ".join(match[2].split())


NAMES = _list("list of names", values.NAME.parse)
PORTS = _list("list of ports", _ports)
REGISTRIES = _list("list of registries", registry)
MIRRORS = _list("list of mirrors", _mirror, "=".join)
SYSCTLS = _list("list of sysctls", _sysctl, "=".join)
