"""The options of `tools/lab up`, saved for the lab's processes. This file runs on Python 3.9."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

from lab import layout

FILE = layout.RUN / "options.json"
NEWEST_MAGNUM = 23
EXTRAS = ("cinder", "octavia", "barbican")


@dataclass(frozen=True)
class Options:
    magnum: int = NEWEST_MAGNUM
    instant: bool = False
    tls: bool = False
    # The prefix to mirror the default images from: empty for their public registries.
    upstream_images: str | None = None
    # The services from EXTRAS to run.
    extras: Sequence[str] = ()

    @property
    def real_services(self) -> list[str]:
        """Return the real services to run, besides Keystone, Heat and Magnum."""
        return [] if self.instant else ["placement", "glance", "neutron", "nova", *self.extras]

    def save(self) -> None:
        FILE.write_text(json.dumps(vars(self)))


def current() -> Options:
    return Options(**json.loads(FILE.read_text()))
