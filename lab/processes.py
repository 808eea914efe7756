"""Running commands, waiting for conditions, and reporting progress."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class LabError(Exception):
    """An error whose message is enough for the user. It is shown without a traceback."""


def run(*command: str | Path, **options: Any) -> str:
    """Run the command and return its output. On failure, raise with the output's last lines."""
    words = [str(word) for word in command]
    if "input" not in options:
        options["stdin"] = subprocess.DEVNULL
    done = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    if done.returncode:
        output = last_lines(done.stdout + done.stderr)
        raise LabError(f"`{' '.join(words)}` exited with {done.returncode}:\n{output}")
    return str(done.stdout)


def last_lines(text: str, count: int = 20) -> str:
    return "\n".join(text.splitlines()[-count:])


def wait_for(what: str, condition: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"Timed out after {seconds:.0f} s waiting for {what}.")
        time.sleep(0.1)


def say(message: str) -> None:
    # Use a single write, because several threads report at once.
    sys.stderr.write(message + "\n")
    sys.stderr.flush()


@contextmanager
def progress(activity: str) -> Iterator[None]:
    say(f"{activity} ...")
    start = time.monotonic()
    yield
    say(f"{activity}: done in {time.monotonic() - start:.0f} s")
