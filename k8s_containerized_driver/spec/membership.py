"""Which members of a group a resize keeps."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from k8s_containerized_driver.errors import Refused


@dataclass(frozen=True)
class Member:
    index: int
    name: str
    server: str | None = None
    addresses: tuple[str, ...] = ()
    # It failed to join, was never made, or its server has been deleted.
    lost: bool = False
    # Its server is there, but does not run.
    down: bool = False
    joining: bool = False


def resolve(entries: Sequence[str], members: Sequence[Member]) -> set[str]:
    """From nodes_to_remove to members' names."""
    known = {
        alias.lower(): member.name
        for member in members
        for alias in (str(member.index), member.name, member.server, *member.addresses)
        if alias
    }
    # The second form is a Node's provider ID.
    wanted = [str(entry).strip().lower().removeprefix("openstack:///") for entry in entries]
    # The autoscaler gives an empty name for a server without a Node. A running one is not guessed.
    dead = [each.name.lower() for each in members if each.lost or each.down]
    unnamed = (name for name in dead if known[name] not in {known.get(each) for each in wanted})
    wanted = [entry or next(unnamed, "") for entry in wanted]
    if unknown := [entry[:70] for entry in wanted if entry not in known]:
        raise Refused(
            f"The node group has no node {', '.join(map(repr, unknown[:5]))}, so nothing was "
            "removed. Give a server's ID, name or address, or the number that ends its name."
        )
    return {known[entry] for entry in wanted}


def size(last_asked: int, asked: int | None, remaining: int) -> int:
    """A request that a later one has overtaken leaves the shrinking to it.

    The later one may name the nodes to remove, and a guess here would take others.
    """
    return last_asked if asked is None else max(last_asked, min(asked, remaining))


def remaining(members: Sequence[Member], named: Collection[str]) -> list[Member]:
    """Those that may stay, with the first to go last."""
    found = [member for member in members if not member.lost and member.name not in named]
    return sorted(found, key=lambda member: (member.down, member.joining, member.index))
