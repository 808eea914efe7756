"""Seeded bursts of requests and faults for one cluster."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from tests.model.history import (
    MASTERS,
    UNKNOWN_NODE,
    VERSIONS,
    WORKERS,
    Burst,
    Fault,
    Kind,
    Request,
    Trouble,
)

MOST_WORKERS, MOST_FURTHER_GROUPS = 3, 2


@dataclass(frozen=True)
class Profile:
    """What suits the cloud that the bursts are for."""

    burst_sizes: tuple[int, ...]
    # The seconds between two requests.
    gaps: tuple[float, ...]
    troubles: tuple[Trouble, ...]
    fault_seconds: tuple[float, ...]
    # The share of bursts that have faults.
    fault_rate: float
    # A job on a deleted server takes a quarter of an hour to time out.
    loses_servers_in_a_burst: bool
    has_node_labels: bool


class Generator:
    def __init__(self, random, profile):
        self._random, self._profile = random, profile
        self._group_numbers, self._patch_numbers = itertools.count(1), itertools.count(10)

    def burst(self, before, most):
        """Return a burst of at most that many requests, for a cluster that is at rest."""
        if deletes := self._deletes_that_are_due(before):
            return Burst(before, deletes, [])
        requests = self._changes(before) if before.status else self._create()
        requests, delay = requests[:most], 0
        for request in requests:
            request.delay = delay
            delay += self._random.choice(self._profile.gaps)
        count = self._random.choice((1, 1, 2)) if self._chance(self._profile.fault_rate) else 0
        faults = [self._fault(before, requests) for _ in range(count)]
        return Burst(before, requests, [each for each in faults if each])

    def _chance(self, share):
        return self._random.random() < share

    def _deletes_that_are_due(self, before):
        is_broken = before.status in ("CREATE_FAILED", "DELETE_FAILED")
        has_failed = (before.status or "").endswith("FAILED")
        if is_broken or (has_failed and not before.servers_of(MASTERS)):
            return [Request(Kind.DELETE)]
        return [
            Request(Kind.GROUP_DELETE, name)
            for name, group in before.groups.items()
            if group.status == "DELETE_FAILED" and name not in (MASTERS, WORKERS)
        ]

    def _create(self):
        create = Request(Kind.CREATE, count=self._random.choice((0, 1, 2, 2, 3, 3)))
        return [create, Request(Kind.DELETE)] if self._chance(0.1) else [create]

    def _changes(self, before):
        random = self._random
        counts = {name: each.count for name, each in before.groups.items() if name != MASTERS}
        # These alone give the driver no reason to choose a server to delete.
        makers = [self._named_removal] * 3 + [self._growth, self._group_update] * 2
        makers.append(self._unknown_removal)
        if self._chance(0.6):
            makers += [self._any_resize, self._cluster_update, self._group_create] * 2
            makers += [self._group_delete, self._group_delete, self._upgrade]
        # Magnum takes an upgrade or a cluster update only while nothing else is running.
        first = random.choice([self._upgrade, self._cluster_update, *[None] * 5])
        requests = [first(before, counts, WORKERS)] if first else []
        size = random.choice(self._profile.burst_sizes)
        while len(requests) < size:
            # Requests for one group interfere most, so the last group is often used again.
            last = requests[-1].group if requests and self._chance(0.5) else None
            group = last if last in counts else random.choice(list(counts))
            if request := random.choice(makers)(before, counts, group):
                requests.append(request)
        if self._chance(0.12):
            requests.insert(random.randint(0, len(requests)), Request(Kind.DELETE))
        return requests

    def _named_removal(self, before, counts, group):
        if not (servers := before.servers_of(group)):
            return None
        named = self._random.sample(servers, min(self._random.choice((1, 1, 1, 2)), len(servers)))
        # The autoscaler counts on from its last request. Another user counts from what Nova has.
        start = self._random.choice((counts[group], len(servers)))
        counts[group] = max(start - self._random.choice((0, len(named), len(named))), 0)
        entries = tuple(self._random.choice((each.name, each.id)) for each in named)
        return Request(Kind.RESIZE, group, counts[group], tuple(named), entries)

    def _unknown_removal(self, before, counts, group):
        if self._chance(0.5):
            return None
        return Request(Kind.RESIZE, group, max(counts[group] - 1, 0), entries=(UNKNOWN_NODE,))

    def _growth(self, before, counts, group):
        least = max(counts[group], len(before.servers_of(group)))
        counts[group] = min(least + 1, MOST_WORKERS)
        return Request(Kind.RESIZE, group, counts[group])

    def _any_resize(self, before, counts, group):
        counts[group] = self._random.randint(0, MOST_WORKERS)
        return Request(Kind.RESIZE, group, counts[group])

    def _cluster_update(self, before, counts, group):
        others = [each for each in range(MOST_WORKERS + 1) if each != counts[WORKERS]]
        counts[WORKERS] = self._random.choice(others)
        return Request(Kind.UPDATE, count=counts[WORKERS])

    def _group_update(self, before, counts, group):
        number = next(self._patch_numbers)
        if self._chance(0.6) and self._profile.has_node_labels:
            return Request(Kind.GROUP_UPDATE, group, patch={"node_labels": {"n": str(number)}})
        return Request(Kind.GROUP_UPDATE, group, patch={"max_node_count": number})

    def _group_create(self, before, counts, group):
        if len(counts) > MOST_FURTHER_GROUPS:
            return None
        name = f"g{next(self._group_numbers)}"
        counts[name] = self._random.randint(0, 2)
        return Request(Kind.GROUP_CREATE, name, counts[name])

    def _group_delete(self, before, counts, group):
        return None if group == WORKERS else Request(Kind.GROUP_DELETE, group)

    def _upgrade(self, before, counts, group):
        current = before.version if before.version in VERSIONS else VERSIONS[0]
        behind = [
            name for name, each in before.groups.items() if each.version not in (current, None)
        ]
        if behind and self._chance(0.6):
            return Request(Kind.UPGRADE, self._random.choice(behind), version=current)
        following = VERSIONS[min(VERSIONS.index(current) + 1, len(VERSIONS) - 1)]
        return Request(Kind.UPGRADE, version=following)

    def _fault(self, before, requests):
        random, profile = self._random, self._profile
        trouble = random.choice(profile.troubles)
        delay = random.choice(requests).delay + random.choice((0, 0, random.uniform(0, 20)))
        if trouble is not Trouble.SERVER_LOST:
            return Fault(trouble, delay, random.choice(profile.fault_seconds))
        if not before.servers:
            return None
        is_before = not profile.loses_servers_in_a_burst or self._chance(0.6)
        return Fault(
            trouble, -1 if is_before else delay, server=random.choice(sorted(before.servers))
        )
