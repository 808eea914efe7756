"""The result type of the checks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

# WARN means that something may be wrong, or cannot be checked from this host.
OK, WARN, FAIL = "ok", "WARN", "FAIL"


@dataclass(frozen=True)
class Finding:
    level: str
    text: str
    remedy: str = ""


Findings = Iterator[Finding]
