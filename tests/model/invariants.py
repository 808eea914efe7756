"""What must hold for a cluster after each burst. Each check yields a sentence for each breach."""

from __future__ import annotations

import re

from tests.model import executions
from tests.model.history import MASTERS, VERSIONS, WORKERS, Kind, Trouble, group_of

DEFAULT_GROUPS = (MASTERS, WORKERS)
LABELS = {"kube_tag": VERSIONS[0]}
OUTAGES = tuple(set(Trouble) - {Trouble.SERVER_LOST})
HEAT_TROUBLES = tuple(set(OUTAGES) - {Trouble.CONDUCTOR_DIES})
# A reason that matches the pattern is true only after one of those troubles.
CAUSES = {
    r"(?i)conductor.{0,60}(stopped|died|restarted)": (Trouble.CONDUCTOR_DIES,),
    r"Heat could not|A call to the \S+ service failed": HEAT_TROUBLES,
}


class Invariants:
    """The checks for one cluster, with what its earlier bursts have left behind."""

    def __init__(self):
        # Servers that were deleted in Nova, and that their group still counts.
        self._lost = set()
        # Servers that a failed stack update has made, or was to remove.
        self._half_done = set()

    def while_waiting(self, burst, seen):
        """Check a status that was shown after the last request had arrived."""
        if _is_complete(seen.status) and not burst.possible(Kind.DELETE):
            yield from self._complete_is_true(burst, seen)

    def at_rest(self, burst, after):
        yield from self._cluster_delete_wins(burst, after)
        if after.status is None or after.status.startswith("DELETE"):
            return
        yield from self._group_deletes_win(burst, after)
        yield from self._no_server_goes_unasked(burst, after)
        yield from self._complete_is_true(burst, after)
        yield from self._failures_are_true(burst, after)
        yield from self._counts_and_versions_are_true(burst, after)
        for name, each in {"The cluster": after, **after.groups}.items():
            if each.labels != LABELS:
                yield f"{name} has the labels {each.labels}, and was given {LABELS}."
        self._remember(burst, after)

    def _all_lost(self, burst):
        return self._lost | {each.server for each in burst.faults if each.server}

    def _may_fail(self, burst):
        stacks = [status for _, status in burst.before.stacks.values()]
        has_failed_stack = any(each.endswith("FAILED") for each in stacks)
        return bool(burst.faults or self._lost or has_failed_stack)

    def _executions(self, burst, group):
        return executions.of_group(burst, group, self._may_fail(burst) or _is_unmade(burst, group))

    def _cluster_delete_wins(self, burst, after):
        if after.status is None:
            existed = burst.before.status or burst.taken(Kind.CREATE)
            if existed and not burst.possible(Kind.DELETE):
                yield "The cluster is gone, and nobody deleted it."
            if after.stacks or after.servers:
                yield "The cluster is gone, and has left stacks or servers."
        elif after.status == "DELETE_FAILED":
            if not burst.possible(Kind.DELETE) or not burst.had(*OUTAGES):
                yield "The cluster is DELETE_FAILED without a fault."
            yield from _reason_is_true(burst, "The cluster", after)
        elif burst.taken(Kind.DELETE) or after.status.startswith("DELETE"):
            yield f"Magnum took the cluster's delete, and the cluster is {after.status}."

    def _group_deletes_win(self, burst, after):
        for name in _names(burst, after):
            group, asked = after.groups.get(name), burst.possible(Kind.GROUP_DELETE, group=name)
            if not group:
                existed = name in burst.before.groups or burst.taken(Kind.GROUP_CREATE, group=name)
                if existed and not asked:
                    yield f"{name} is gone, and nobody deleted it."
                stacks = [each for each, _ in after.stacks.values() if group_of(each) == name]
                if stacks or after.servers_of(name):
                    yield f"{name} is gone, and has left a stack or servers."
            elif group.status == "DELETE_FAILED":
                if not asked or not burst.had(*OUTAGES):
                    yield f"{name} is DELETE_FAILED without a fault."
            elif burst.taken(Kind.GROUP_DELETE, group=name):
                yield f"Magnum took the delete of {name}, and the group is {group.status}."

    def _no_server_goes_unasked(self, burst, after):
        excused = self._all_lost(burst) | self._half_done
        for name in _names(burst, after):
            if burst.possible(Kind.GROUP_DELETE, group=name):
                continue
            possible = self._executions(burst, name)
            gone = set(burst.before.servers_of(name)) - after.servers - excused
            if all(gone & set(each.old) for each in possible):
                names = sorted(each.name for each in gone)
                yield f"{name} lost {names}, and no order of the requests removes all of those."
            passing = burst.seen - burst.before.servers - after.servers
            passing = sorted(each.name for each in passing if group_of(each.name) == name)
            most = max(each.new_removed for each in possible)
            if len(passing) > most and not self._may_fail(burst):
                yield f"{name} lost the new servers {passing}, and at most {most} were to go."

    def _complete_is_true(self, burst, after):
        cluster_is_complete = _is_complete(after.status)
        # A server that went during the burst may have gone after its group was complete.
        lost_late = {each.server for each in burst.faults if each.server and each.delay >= 0}
        for name, group in after.groups.items():
            if not (cluster_is_complete or _is_complete(group.status)):
                continue
            if burst.possible(Kind.GROUP_DELETE, group=name):
                if burst.taken(Kind.GROUP_DELETE, group=name) and cluster_is_complete:
                    yield f"COMPLETE is shown, and the deleted group {name} is still there."
                continue
            is_touched = burst.taken(group=name) or (
                name == MASTERS and cluster_is_complete and burst.taken()
            )
            if not is_touched or not _is_complete(group.status):
                # A group's failure is news only for the requests that touched it.
                news = [r for r in is_touched or () if not burst.may_have_failed_earlier(r)]
                if news and name != MASTERS:
                    yield f"The cluster is {after.status}, and {name} is {group.status}."
                continue
            servers = after.servers_of(name)
            spared = sum(group_of(each.name) == name for each in lost_late)
            if not len(servers) <= group.count <= len(servers) + spared:
                yield f"COMPLETE is shown, and {name} has {len(servers)} of {group.count} servers."
            if name != MASTERS and not any(
                each.count == group.count and not each.owes_failure and not each.named & {*servers}
                for each in self._executions(burst, name)
            ):
                yield (
                    f"COMPLETE is shown for {name}, and a request for it was refused or not "
                    "carried out."
                )
        for request in burst.taken(Kind.UPGRADE):
            if not cluster_is_complete or burst.may_have_failed_earlier(request):
                continue
            is_whole = request.group in DEFAULT_GROUPS
            names = DEFAULT_GROUPS if is_whole else {request.group} & after.groups.keys()
            versions = [after.version, *(after.groups[name].version for name in names)]
            if any((each or "") < request.version for each in versions):
                yield f"COMPLETE is shown after the {request}, with the versions {versions}."

    def _failures_are_true(self, burst, after):
        def has_cause(name):
            earlier = burst.before.groups.get(name)
            failed_earlier = earlier and earlier.status.endswith("FAILED")
            is_repaired = burst.taken(Kind.RESIZE, group=name)
            return (
                self._may_fail(burst)
                or _is_unmade(burst, name)
                or (failed_earlier and not is_repaired)
                or any(each.has_refusal for each in self._executions(burst, name))
            )

        for name, group in after.groups.items():
            if group.status.endswith("FAILED"):
                yield from _reason_is_true(burst, name, group)
                if not has_cause(name):
                    yield f"{name} is {group.status}, and nothing went wrong."
        if after.status.endswith("FAILED"):
            yield from _reason_is_true(burst, "The cluster", after)
            is_old = burst.before.status == after.status and not burst.taken()
            if not is_old and not any(map(has_cause, _names(burst, after))):
                yield f"The cluster is {after.status}, and nothing went wrong."

    def _counts_and_versions_are_true(self, burst, after):
        for name, group in after.groups.items():
            servers = len(after.servers_of(name))
            lost = sum(group_of(each.name) == name for each in self._all_lost(burst))
            # A stack that failed half way has no true count, and neither has a group without one.
            is_known = after.has_complete_stack(name) or _is_complete(group.status)
            if is_known and not servers <= group.count <= servers + lost:
                yield f"{name} has the node_count {group.count}, and {servers} servers."
        asked = [each.version for each in burst.possible(Kind.UPGRADE)]
        if burst.before.version and after.version not in (burst.before.version, *asked):
            yield f"The version went from {burst.before.version} to {after.version} unasked."

    def _remember(self, burst, after):
        short = {n for n, each in after.groups.items() if len(after.servers_of(n)) < each.count}
        self._lost = {each for each in self._all_lost(burst) if group_of(each.name) in short}
        failed = [name for name in after.groups if not after.has_complete_stack(name)]
        self._half_done = {
            server
            for name in failed
            for server in after.servers_of(name)
            if server in self._half_done
            or any(server not in each.old for each in self._executions(burst, name))
        }


def _is_complete(status):
    return status in ("CREATE_COMPLETE", "UPDATE_COMPLETE")


def _names(burst, after):
    asked = [each.group for each in burst.requests]
    return list(dict.fromkeys([*burst.before.groups, *after.groups, *asked]))


def _is_unmade(burst, group):
    """Return whether the group came to this burst without a stack, so that it cannot change."""
    known = burst.before.groups.get(group)
    return known is not None and known.stack_id not in burst.before.stacks


def _reason_is_true(burst, subject, failed):
    if not failed.reason:
        yield f"{subject} is {failed.status} without a reason."
        return
    earlier = [each.reason or "" for each in (burst.before, *burst.before.groups.values())]
    for pattern, troubles in CAUSES.items():
        is_old = any(re.search(pattern, each) for each in earlier)
        if re.search(pattern, failed.reason) and not is_old and not burst.had(*troubles):
            yield f"{subject} gives a cause that did not happen: {failed.reason}"
