"""What a check says."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

# A warning is for what may be wrong, or could not be seen from here.
OK, WARN, FAIL = "ok", "WARN", "FAIL"


@dataclass(frozen=True)
class Finding:
    level: str
    text: str
    remedy: str = ""


Findings = Iterator[Finding]
