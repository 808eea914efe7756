"""Spreading a change of a node group over the group's stacks.

Heat visits every worker of a stack in each update. So once a stack is large, the group grows in
another. That is the group's open stack: Magnum shows it, and the autoscaler reads it.
"""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Collection, Sequence

from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.plan import Plan, Stage
from k8s_containerized_driver.spec.record import GroupRecord, Record


def for_new_workers(
    stacks: Sequence[str], open_stack: str, kept: Sequence[Member], limit: int, next_index: int
) -> str:
    """Return the name of the stack for new workers. `stacks` starts with the group's first."""
    sizes = Counter(each.stack for each in kept)
    with_room = (name for name in (open_stack, *stacks) if name in stacks and sizes[name] < limit)
    return next(with_room, f"{stacks[0]}{names.WORKERS}{next_index}")


def split(
    whole: Plan,
    old: GroupRecord,
    workers: Sequence[Member],
    unfinished: Collection[str],
    unconfirmed: Collection[str] = (),
) -> list[Plan]:
    """Return a plan for each stack that changes, to be carried out in turn.

    `whole` names the open stack. The stacks with `unconfirmed` writes come first: Heat refuses a
    late write only if its stack has been written since. The stack that grows comes next, and then
    the other stacks that lose workers.
    """
    before, _, after = whole.stages
    servers, record = whole.servers, whole.record
    assert servers and record
    removing = [each.stack for each in workers if each.index in servers.removed]
    growing = [whole.stack_name] if servers.new else []
    urgent = [name for name in unconfirmed if name not in growing]
    order = list(dict.fromkeys([*urgent, *growing, *removing, *unfinished])) or [whole.stack_name]
    kept = [each for each in workers if each.index in servers.kept]

    def part(position: int, stack: str) -> Plan:
        own = dataclasses.replace(
            servers,
            new=servers.new if stack == whole.stack_name else range(0),
            kept=[each.index for each in kept if each.stack == stack],
            removed=[m.index for m in workers if m.stack == stack and m.index in servers.removed],
            others=[each for each in kept if each.stack != stack],
        )
        later = order[position + 1 :]
        due = [m.index for m in workers if m.stack in later and m.index in servers.removed]
        group = record.groups[old.uuid]
        group = dataclasses.replace(group, serial=group.serial + position, drained=due)
        if growing and whole.stack_name in later:
            # The change may stop here, so the record counts no worker that is yet to be added.
            count = min(group.count, len(kept))
            group = dataclasses.replace(group, count=count, open_stack=old.open_stack)
        # The autoscaler must also restart after Magnum has shown the new count and open stack.
        restarts = [job for job in before.jobs if stack in growing and not job.blocks_next_stage]
        return dataclasses.replace(
            whole,
            stack_name=stack,
            stages=[
                Stage(restarts) if position else before,
                Stage(servers=own),
                Stage() if later else after,
            ],
            record=_stored_in(stack, record, group),
            warnings=() if position else whole.warnings,
        )

    return [part(position, stack) for position, stack in enumerate(order)]


def _stored_in(stack: str, record: Record, group: GroupRecord) -> Record:
    """Only a first stack may hold the masters' record too."""
    is_first = stack == names.first_stack(stack)
    return (record if is_first else Record(record.cluster, {})).with_groups(group)
