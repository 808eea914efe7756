"""The build cache. An artifact is rebuilt only when its inputs change."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from lab import layout
from lab.processes import progress


def fingerprint(inputs: Iterable[str | Path]) -> str:
    """Return a hash of the inputs: the content of each Path, and the text of each string."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else item.encode())
        digest.update(b"\0")
    return digest.hexdigest()


def stamp_of(name: str) -> str:
    stamp = layout.BUILT / f"{name}.stamp"
    return stamp.read_text() if stamp.exists() else ""


def build_once(
    name: str, activity: str, inputs: Iterable[str | Path], build: Callable[[Path], None]
) -> Path:
    """Return the cache directory `name`. Call `build` to fill it if it is missing or stale."""
    directory = layout.BUILT / name
    stamp = layout.BUILT / f"{name}.stamp"
    wanted = fingerprint(inputs)
    if stamp_of(name) != wanted:
        stamp.unlink(missing_ok=True)
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        with progress(activity):
            build(directory)
        stamp.write_text(wanted)
    return directory
