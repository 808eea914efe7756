"""Magnum's database with one cluster, for a test that runs one request through the queue."""

import contextlib

import fixtures

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.coordination import store


class FakeDatabase(fixtures.Fixture):
    def __init__(self, cluster):
        self.cluster = cluster

    def _setUp(self):
        texts = {}
        for name, function in (
            ("locked", lambda _: contextlib.nullcontext(self.cluster)),
            ("read_private_text", texts.get),
            ("write_private_text", texts.__setitem__),
        ):
            self.useFixture(fixtures.MockPatchObject(magnum_api, name, function))

    def queue(self):
        with store.transaction(self.cluster.uuid) as stored:
            return stored.queue
