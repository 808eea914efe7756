"""Where a queue is kept: in Magnum's database, which works while Heat or Keystone is down."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster
from k8s_containerized_driver.coordination.queue import Queue


@dataclass
class Transaction:
    # As the database has it now. None if the cluster has been deleted.
    cluster: Cluster | None
    # Assign a new queue to store it.
    queue: Queue
    # Set this to delete the queue along with its cluster.
    forget: bool = False


@contextlib.contextmanager
def transaction(cluster_uuid: str) -> Iterator[Transaction]:
    """Lock the cluster's row, so that the queue and the statuses change together.

    Call no other service inside the block.
    """
    key = str(uuid.uuid5(uuid.UUID(cluster_uuid), "k8s-containerized requests"))
    with magnum_api.locked(cluster_uuid) as cluster:
        text = magnum_api.read_private_text(key)
        before = Queue.from_json(text) if text else Queue()
        current = Transaction(cluster, before)
        yield current
        if current.forget or not cluster:
            magnum_api.write_private_text(key, None)
        elif current.queue != before:
            magnum_api.write_private_text(key, current.queue.to_json())
