"""The range of NodePort Services, which the API server and the security group share."""

from __future__ import annotations

import re

from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.options import flags

FLAG = "service-node-port-range"
DEFAULT = range(30000, 32768)


def of(labels: Labels) -> range:
    return parse(flags.read(labels.kubeapi_options).last(FLAG)) or DEFAULT


def parse(value: str) -> range | None:
    """Read FIRST-LAST, FIRST+OFFSET or one port. Return None if the value is not valid."""
    match = re.fullmatch(r"([0-9]{1,5})(?:([-+])([0-9]{1,5}))?", value.strip())
    if not match:
        return None
    first = int(match[1])
    last = int(match[3] or first) + (first if match[2] == "+" else 0)
    return range(first, last + 1) if 1 <= first <= last <= 65535 else None
