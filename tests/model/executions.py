"""The reference model: every way in which one node group's requests may have been carried out.

Requests run one at a time. Two run in either order unless one arrived before the other was sent.
A resize removes the servers that it names, and then the newest, until its count is left.
In place of the newest, it may remove one that another request of the burst names.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

from tests.model.history import UNKNOWN_NODE, Kind, Receipt, Server

COUNTING = (Kind.CREATE, Kind.GROUP_CREATE, Kind.RESIZE, Kind.UPDATE)


class Execution(NamedTuple):
    count: int | None
    # The servers from before the burst that are left, oldest first.
    old: tuple[Server, ...]
    # How many servers of this burst are left, and how many were removed again.
    new: int = 0
    new_removed: int = 0
    named: frozenset[Server] = frozenset()
    has_refusal: bool = False
    # A request failed, and the user has had no chance to see that.
    owes_failure: bool = False


def of_group(burst, group, may_fail):
    """Return the possible executions. With `may_fail`, any request may have had no effect."""
    requests = burst.possible(*COUNTING, group=group)
    known = burst.before.groups.get(group)
    start = Execution(known.count if known else None, burst.before.servers_of(group))
    states = {(frozenset(requests), start)}
    for _ in requests:
        states = {
            (waiting - {request}, result)
            for waiting, execution in states
            for request in waiting
            if not any(other.arrived < request.sent for other in waiting)
            for result in _results(burst, execution, request, may_fail)
        }
    return {execution for _, execution in states}


def _results(burst, execution, request, may_fail):
    owes = execution.owes_failure or not burst.may_have_failed_earlier(request)
    failed = execution._replace(owes_failure=owes)
    is_create = request.kind in (Kind.CREATE, Kind.GROUP_CREATE)
    if request.receipt is Receipt.UNKNOWN:
        yield execution
    if may_fail:
        yield failed
    if UNKNOWN_NODE in request.entries or (execution.count is None and not is_create):
        yield failed._replace(has_refusal=True)
        return
    if not set(request.named) <= set(execution.old):
        # A server that an earlier request removed may count as unknown, or as removed.
        yield failed._replace(has_refusal=True)
    if request.kind is Kind.UPDATE and any(
        each is not request and each.sent < request.arrived for each in burst.possible()
    ):
        # Magnum does not pass the count, so the driver may be unable to tell whose it has saved.
        yield failed._replace(has_refusal=True)
    left = [each for each in execution.old if each not in request.named]
    surplus = max(len(left) + execution.new - request.count, 0)
    wanted_gone = [each for each in left if any(each in r.named for r in burst.possible())]
    for size in range(min(surplus, len(wanted_gone)) + 1):
        for first in itertools.combinations(wanted_gone, size):
            old = tuple(each for each in left if each not in first)[: request.count]
            new = request.count - len(old)
            yield execution._replace(
                count=request.count,
                old=old,
                new=new,
                new_removed=execution.new_removed + max(execution.new - new, 0),
                named=execution.named | set(request.named),
            )
