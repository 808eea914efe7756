"""The servers that a cluster has, from its stacks and from Nova."""

from __future__ import annotations

import dataclasses
import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import nodes, reports
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.clients.nova import ServerState
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.rendering.stacks import master_list, member_list, shards
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.arrivals import Arrivals
from k8s_containerized_driver.spec.cluster import DEFAULT_TIMEOUT_MINUTES
from k8s_containerized_driver.spec.membership import Build, Member

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
GONE = ServerState(is_running=False)


@dataclass(frozen=True)
class Workers:
    # This includes, as lost, a removed member that Heat has not deleted yet.
    members: list[Member]
    # What each listed member was made from, by its index.
    builds: dict[int, Build]
    server_group_id: str | None
    # The stack's files, which define the members.
    files: dict[str, str]
    arrivals: Arrivals


def workers(heat: Heat, cloud: Cloud, stack: StackState) -> Workers:
    files = heat.files(stack)
    parsed = member_list.parse(files)
    listed = {each.index: each.build for each in parsed}
    zones = {each.index: str(each.zone) for each in parsed if each.zone}
    made = {each.name: each.physical_id for each in heat.resources(stack)}
    statuses: dict[int, str] = {}
    described: dict[int, nodes.Node] = {}
    references: dict[str, str | None] = {}
    for nested_id in (each for name, each in made.items() if each and shards.is_shard(name)):
        if not (nested := heat.get(nested_id)):
            raise DriverError(f"Heat does not show the stack {nested_id}, which holds workers.")
        resources, outputs = heat.resources(nested), heat.outputs(nested.id)
        own_statuses = {int(r.name): r.status for r in resources if member_list.is_member(r.name)}
        statuses |= own_statuses
        described |= {node.index: node for node in nodes.from_output(outputs.get("members"))}
        # The first shard also lists the servers of others, and that list may be out of date.
        known = (outputs.get("refs_map") or {}).items()
        references |= {i: each for i, each in known if int(i) in own_statuses}
    own = listed.keys() | statuses.keys()
    # In place of a server that it has not made yet, Heat may give some other reference.
    servers = {int(i): each for i, each in references.items() if each and UUID.fullmatch(each)}
    states = cloud.nova.server_states(servers.values(), names.first_stack(stack.name))
    arrivals = reports.read(heat, stack, files)

    def member(index: int) -> Member:
        node, server = described.get(index), servers.get(index)
        status, state = statuses.get(index, "INIT_COMPLETE"), states.get(server or "", GONE)
        building = status == "CREATE_IN_PROGRESS" or (stack.is_busy and status == "INIT_COMPLETE")
        failed = status == "CREATE_FAILED" or status.startswith(("INIT", "DELETE"))
        gone = server is not None and state is GONE
        lost = index not in listed or (
            not building and (failed or gone or index in arrivals.failed)
        )
        joining = building or (index in arrivals.awaited and not lost)
        return Member(
            index=index,
            name=names.worker(stack.name, index),
            server=None if building and state is GONE else server,
            addresses=_addresses(node) or tuple(filter(None, [state.address])),
            lost=lost,
            down=not state.is_running,
            joining=joining,
            stack=stack.name,
            zone=zones.get(index),
        )

    members = [member(index) for index in sorted(own)]
    server_group_id = made.get("server_group_workers") or made.get("server_group")
    return Workers(members, listed, server_group_id, files, arrivals)


def masters(heat: Heat, cloud: Cloud, stack: StackState) -> list[Member]:
    found = nodes.from_output(heat.outputs(stack.id).get("masters"))
    states = cloud.nova.server_states([node.server for node in found if node.server], stack.name)
    return [
        Member(
            node.index,
            node.name,
            node.server,
            _addresses(node),
            lost=node.server not in states,
            down=not states.get(node.server or "", GONE).is_running,
        )
        for node in found
    ]


def recorded_masters(
    heat: Heat, cloud: Cloud, stack: StackState, indexes: Sequence[int]
) -> list[Member]:
    """Return these masters. One that Heat failed to make counts as joining and lost."""
    shown = {each.index: each for each in masters(heat, cloud, stack) if each.name}
    statuses = {each.name: each.status for each in heat.resources(stack)}

    def member(index: int) -> Member:
        found = shown.get(index) or Member(index, names.master(stack.name, index), down=True)
        status = statuses.get(f"{master_list.SERVER}{index}", "INIT_COMPLETE")
        has_joined = index in shown and status.startswith(("CREATE_COMPLETE", "UPDATE", "CHECK"))
        return found if has_joined else dataclasses.replace(found, lost=True, joining=True)

    return [member(index) for index in indexes]


def is_making_masters(heat: Heat, stack: StackState) -> bool:
    """Return whether a master is being made. One failure does not make Heat stop the others."""
    timeout = datetime.timedelta(minutes=stack.timeout_minutes or DEFAULT_TIMEOUT_MINUTES)
    return clock.now() - stack.since < timeout and any(
        each.name.startswith(master_list.SERVER) and each.status == "CREATE_IN_PROGRESS"
        for each in heat.resources(stack)
    )


def master_with_api_address(heat: Heat, stack: StackState, found: Sequence[Member]) -> int | None:
    """Return the index of the master whose fixed address is the API's address."""
    address = heat.attribute(stack, "addresses", "value")["API_ADDRESS"]
    return next((each.index for each in found if each.addresses[:1] == (address,)), None)


def _addresses(node: nodes.Node | None) -> tuple[str, ...]:
    """Return the fixed address, and then the floating one."""
    return tuple(filter(None, (node.address, node.floating_address))) if node else ()
