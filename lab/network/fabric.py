"""Network plumbing. Each tenant network is a namespace, so that IP ranges may overlap.

lab's namespace: bridge `public` -- uplink -- network's namespace: bridge -- tap -- server
"""

import contextlib
import ipaddress
from dataclasses import dataclass
from pathlib import Path

from lab import layout
from lab.machines.record import Nic
from lab.network import firewall
from lab.processes import LabError, run

NAMESPACES = Path("/run/netns")
PREFIX_LENGTH = layout.PUBLIC_RANGE.prefixlen


@dataclass(frozen=True)
class Segment:
    namespace: str
    gateway: str  # with its prefix length
    mtu: int
    # The router's address on the public network, or None if the network has no such router.
    uplink: str | None
    ports: tuple[firewall.Port, ...]


def create_public(closed_ports: list[int]) -> None:
    """Create the public network. It has no default route, so no traffic can leave the lab."""
    _ip(
        None,
        "link set lo up",
        "link add public address 02:00:00:00:00:01 type bridge",
        f"address add {layout.CLOUD_ADDRESS}/{PREFIX_LENGTH} dev public",
        f"address add {layout.INTERNAL_ADDRESS}/32 dev lo",
        "link set public up",
    )
    closed = [
        f"ip daddr {layout.INTERNAL_ADDRESS}",
        *(f"tcp dport {port}" for port in closed_ports),
    ]
    commands = [
        "add table ip lab",
        "add chain ip lab input { type filter hook input priority 0; }",
        *(
            f"add rule ip lab input iifname public {match} meta l4proto tcp reject with tcp reset"
            for match in closed
        ),
    ]
    run("nft", "--file", "-", input="\n".join(commands) + "\n")


def apply(segment: Segment) -> None:
    """Make the namespace match the segment, whatever it held before."""
    name = segment.namespace
    if not (NAMESPACES / name).exists():
        _create(segment)
    floating = [port.floating_address for port in segment.ports if port.floating_address]
    wanted = {segment.uplink, *floating} if segment.uplink else set()
    words = run("ip", "-netns", name, "-brief", "-4", "address", "show", "uplink").split()
    present = {str(ipaddress.ip_interface(word).ip) for word in words[2:]}
    changes = [f"address delete {address}/32 dev uplink" for address in present - wanted]
    changes += [f"address add {address}/32 dev uplink" for address in wanted - present]
    if wanted:
        changes.append(f"route replace default via {layout.CLOUD_ADDRESS} dev uplink onlink")
    _ip(name, *changes)
    # An address may have belonged to another router a moment ago.
    _ip(None, *(f"neighbour flush to {address}" for address in wanted - present))
    _inside(name, "nft", "--file", "-", text=firewall.ruleset(segment.ports, segment.uplink))


def remove(namespace: str) -> None:
    if (NAMESPACES / namespace).exists():
        _ip(None, f"link delete {namespace}", f"netns delete {namespace}")


def has_port(nic: Nic) -> bool:
    """Return whether the port's network exists, with the port's firewall in it."""
    with contextlib.suppress(LabError):
        _inside(nic.namespace, "nft", "list", "chain", "ip", "lab", f"to_{nic.tap}", text="")
        return True
    return False


def plug(nic: Nic, pid: int) -> None:
    _ip(
        nic.namespace,
        f"link add {nic.tap} mtu {nic.mtu} type veth"
        f" peer name eth0 address {nic.mac} mtu {nic.mtu} netns {pid}",
        f"link set {nic.tap} master switch up",
    )


def add_tap(nic: Nic) -> None:
    _ip(
        nic.namespace,
        f"tuntap add {nic.tap} mode tap",
        f"link set {nic.tap} mtu {nic.mtu} master switch up",
    )


def unplug(nic: Nic) -> None:
    with contextlib.suppress(LabError):  # the tap may have gone with the server's namespace
        _ip(nic.namespace, f"link delete {nic.tap}")


def _create(segment: Segment) -> None:
    name = segment.namespace
    _ip(
        None,
        f"netns add {name}",
        f"link add {name} type veth peer name uplink netns {name}",
        f"link set {name} master public up",
    )
    _ip(
        name,
        "link set lo up",
        "link set uplink up",
        f"link add switch address 02:00:00:00:00:02 mtu {segment.mtu} type bridge",
        f"address add {segment.gateway} dev switch",
        "link set switch up",
    )
    # Both sysctls are per namespace, so the host's values do not change.
    for sysctl in ("ipv4/ip_forward", "bridge/bridge-nf-call-iptables"):
        _inside(name, "tee", f"/proc/sys/net/{sysctl}", text="1")


def _ip(namespace: str | None, *commands: str) -> None:
    if commands:
        where = ["-netns", namespace] if namespace else []
        run("ip", *where, "-batch", "-", input="\n".join(commands) + "\n")


def _inside(namespace: str, *command: str, text: str) -> None:
    run("nsenter", f"--net={NAMESPACES / namespace}", *command, input=text)
