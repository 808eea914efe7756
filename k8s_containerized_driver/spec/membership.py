"""Which members of a node group a resize keeps."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from k8s_containerized_driver.errors import Refused

# No name, ID or address of a node is longer, so messages and the queue keep only this much.
MAX_ENTRY_LENGTH = 70


@dataclass(frozen=True)
class Member:
    """A master or a worker, as Heat and Nova show it."""

    index: int
    name: str
    server: str | None = None
    addresses: tuple[str, ...] = ()
    # The node failed to join, was never made, or its server has been deleted.
    lost: bool = False
    # Nova does not show the server as running.
    down: bool = False
    joining: bool = False
    # For a worker: the name of its stack, and the zone that it was put in, if any.
    stack: str = ""
    zone: str | None = None


@dataclass(frozen=True)
class Build:
    """What a server was made from: the ID of an image, and the name or ID of a flavor."""

    image: str
    flavor: str


def resolve(entries: Sequence[str], members: Sequence[Member]) -> set[str]:
    """Return the names of the members in nodes_to_remove. Refuse an entry that matches none."""
    known, wanted = _by_alias(members), list(map(_alias, entries))
    # The autoscaler sends an empty name for a server without a Node. Match it only to one that
    # is dead, or else has not joined.
    dead = [each.name.lower() for each in members if each.lost or each.down]
    joining = [each.name.lower() for each in members if each.joining and not each.down]
    # Some of those may have a Node by now, so they match only if all of them are meant.
    dead += joining if len(dead) + len(joining) <= wanted.count("") else []
    unnamed = (name for name in dead if known[name] not in {known.get(each) for each in wanted})
    wanted = [entry or next(unnamed, "") for entry in wanted]
    if unknown := [entry[:MAX_ENTRY_LENGTH] for entry in wanted if entry not in known]:
        raise Refused(
            f"The node group has no node {', '.join(map(repr, unknown[:5]))}, so nothing was "
            "removed. Give a server's ID, name or address, or the number that ends its name."
        )
    return {known[entry] for entry in wanted}


def choose(
    members: Sequence[Member], count: int, named: Collection[str], named_by_others: Iterable[str]
) -> list[Member]:
    """Return the members that stay, which are at most `count`.

    Overlapping resizes can arrive out of order, or one of them can fail. So if the count alone
    removes members, those that another resize has named go first.
    """
    known = _by_alias(members)
    unwanted = {known.get(_alias(entry)) for entry in named_by_others}
    found = [member for member in members if not member.lost and member.name not in named]
    found.sort(key=lambda each: (each.name in unwanted, each.down, each.joining, each.index))
    return found[:count]


def running(members: Iterable[Member]) -> dict[str, str]:
    """Return the server ID of each running member, by the member's name."""
    return {each.name: each.server for each in members if each.server and not each.down}


def batches(servers: Mapping[str, str], size: int) -> list[dict[str, str]]:
    items = list(servers.items())
    return [dict(items[start : start + size]) for start in range(0, len(items), size)]


def _by_alias(members: Sequence[Member]) -> dict[str, str]:
    return {alias.lower(): member.name for member in members for alias in _aliases(member) if alias}


def _aliases(member: Member) -> tuple[str, ...]:
    server = member.server or ""
    # The autoscaler sends kubelet's system UUID. On a server without DMI that is the machine ID,
    # which has no hyphens.
    return (str(member.index), member.name, server, server.replace("-", ""), *member.addresses)


def _alias(entry: str) -> str:
    # A Node's provider ID is its server's ID with this prefix.
    return str(entry).strip().lower().removeprefix("openstack:///")
