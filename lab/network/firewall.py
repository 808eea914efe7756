"""Security groups, anti-spoofing and floating IPs, as the nftables rules of one network."""

from collections.abc import Sequence
from dataclasses import dataclass

SOURCE_FIELDS = ("ip saddr", "arp saddr ip")


@dataclass(frozen=True)
class Rule:
    protocol: str | None
    port_range: tuple[int, int] | None
    # The allowed addresses or ranges. None allows all. An empty tuple allows none.
    remotes: tuple[str, ...] | None


@dataclass(frozen=True)
class Port:
    tap: str
    mac: str
    address: str
    floating_address: str | None
    ingress: tuple[Rule, ...]
    egress: tuple[Rule, ...]


def ruleset(ports: Sequence[Port], uplink: str | None) -> str:
    anti_spoofing, chains, jumps, inbound, outbound = [], [], [], [], []
    for port in ports:
        sender = f'iifname "{port.tap}" ether saddr {port.mac}'
        anti_spoofing += [f"{sender} {field} {port.address} accept" for field in SOURCE_FIELDS]
        for name, rules, own, remote in (
            (f"from_{port.tap}", port.egress, "saddr", "daddr"),
            (f"to_{port.tap}", port.ingress, "daddr", "saddr"),
        ):
            allowed = [f"{_match(rule, remote)} return" for rule in rules if rule.remotes != ()]
            chains.append(_block(f"chain {name}", *allowed, "drop"))
            jumps.append(f"ip {own} {port.address} jump {name}")
        if port.floating_address:
            inbound.append(f"ip daddr {port.floating_address} dnat to {port.address}")
            translate = f"ip saddr {port.address} snat to {port.floating_address}"
            # The second rule is for a server that calls another server's floating IP.
            outbound += [f'oifname "uplink" {translate}', f"ct status dnat {translate}"]
    if uplink:
        outbound.append(f'oifname "uplink" snat to {uplink}')
    # Bridge tables cannot track connections, so security groups filter in the ip family.
    # br_netfilter passes bridged packets to that family too.
    return "\n".join(
        [
            "flush ruleset",
            _block("table bridge lab", _hook("filter", "prerouting", -300, *anti_spoofing, "drop")),
            _block(
                "table ip lab",
                *chains,
                _hook("filter", "forward", 0, "ct state established,related accept", *jumps),
                _hook("nat", "prerouting", -100, *inbound),
                _hook("nat", "postrouting", 100, *outbound),
            ),
        ]
    )


def _match(rule: Rule, remote_field: str) -> str:
    words = []
    if rule.remotes:
        words.append(f"ip {remote_field} {{ {', '.join(rule.remotes)} }}")
    if rule.protocol:
        words.append(f"ip protocol {rule.protocol}")
    if rule.port_range:
        words.append(f"th dport {rule.port_range[0]}-{rule.port_range[1]}")
    return " ".join(words)


def _hook(kind: str, hook: str, priority: int, *rules: str) -> str:
    return _block(f"chain {hook}", f"type {kind} hook {hook} priority {priority};", *rules)


def _block(head: str, *lines: str) -> str:
    return "\n".join([f"{head} {{", *lines, "}\n"])
