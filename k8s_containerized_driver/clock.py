"""The time, and every wait of the conductor. Simulations replace this module's functions."""

from __future__ import annotations

import contextlib
import datetime
import threading
import time
from collections.abc import Callable, Iterator


def now() -> datetime.datetime:
    """Return the time in UTC, as Magnum and Heat record it."""
    return datetime.datetime.now(datetime.timezone.utc)


def sleep(seconds: float) -> None:
    time.sleep(seconds)


@contextlib.contextmanager
def every(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """Call `action` at that interval in another thread, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def in_background(action: Callable[[], object]) -> None:
    threading.Thread(target=action, daemon=True).start()
