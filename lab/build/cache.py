"""Builds each thing once, and again when what it is made from changes."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from lab import layout
from lab.processes import progress


def fingerprint(inputs: Iterable[str | Path]) -> str:
    """A file counts by its content, anything else by its text."""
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
    """Returns the directory `name`, after `build` has filled it if it was missing or stale."""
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
