"""Greenlets on simulated time. A task runs until it sleeps, so each run is repeatable."""

from __future__ import annotations

import contextlib
import datetime
import heapq
import itertools

import greenlet
from oslo_utils import timeutils


class Killed(BaseException):
    """Ends a task. Each later sleep raises it again, so a `finally` block can change nothing."""


class Task(greenlet.greenlet):
    def __init__(self, run, parent, name, process):
        super().__init__(run, parent)
        self.name, self.process, self.is_killed = name, process, False


class Scheduler:
    def __init__(self):
        self.now = 0.0
        self._epoch = datetime.datetime.now(datetime.timezone.utc).replace(microsecond=0)
        self._main, self._due, self._order = greenlet.getcurrent(), [], itertools.count()
        self.tasks = []
        self._set_time(0.0)

    @property
    def current(self):
        """The running task, or None in the test's own greenlet."""
        found = greenlet.getcurrent()
        return found if isinstance(found, Task) else None

    def utc(self):
        return self._epoch + datetime.timedelta(seconds=self.now)

    def spawn(self, name, action, process=None, delay=0):
        def run():
            try:
                if not task.is_killed:
                    action()
            except Killed:
                pass
            finally:
                self.tasks.remove(task)

        task = Task(run, self._main, name, process)
        self.tasks.append(task)
        heapq.heappush(self._due, (self.now + delay, next(self._order), task))
        return task

    def sleep(self, seconds):
        """In the test's own greenlet, run the tasks for that long."""
        if not (task := self.current):
            self._run_until(self.now + seconds)
            return
        if not task.is_killed:
            heapq.heappush(self._due, (self.now + seconds, next(self._order), task))
            self._main.switch()
        if task.is_killed:
            raise Killed

    @contextlib.contextmanager
    def every(self, seconds, action):
        """Stand in for clock.every. The repeating task dies with its conductor."""
        has_ended = False

        def repeat():
            while not has_ended:
                action()
                self.sleep(seconds)

        self.spawn(f"timer of {self.current.name}", repeat, self.current.process, seconds)
        try:
            yield
        finally:
            has_ended = True

    def kill(self, task):
        task.is_killed = True
        heapq.heappush(self._due, (self.now, next(self._order), task))

    def close(self):
        for task in list(self.tasks):
            self.kill(task)
        self._run_until(self.now)
        timeutils.clear_time_override()

    def _run_until(self, end):
        while self._due and self._due[0][0] <= end:
            time, _, task = heapq.heappop(self._due)
            if not task.dead:
                self._set_time(time)
                task.switch()
        self._set_time(end)

    def _set_time(self, time):
        self.now = time
        # Magnum's rows take their timestamps from this, and MariaDB keeps whole seconds.
        timeutils.set_time_override(self.utc().replace(tzinfo=None, microsecond=0))
