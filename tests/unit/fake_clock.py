"""A clock that moves only when the driver sleeps."""

import datetime

import fixtures

from k8s_containerized_driver import clock
from tests.unit import samples


class FakeClock(fixtures.Fixture):
    def _setUp(self):
        self.seconds = 0
        self.useFixture(fixtures.MockPatchObject(clock, "now", self._now))
        self.useFixture(fixtures.MockPatchObject(clock, "sleep", self._sleep))

    def _now(self):
        return samples.NOW + datetime.timedelta(seconds=self.seconds)

    def _sleep(self, seconds):
        self.seconds += seconds
