"""The labels and taints that a group puts on its Nodes. Magnum does not check their characters."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from k8s_containerized_driver.errors import Refused

OWN_PREFIX = "magnum.openstack.org/"
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
# The limit keeps a worker's user data small enough for Nova.
MAX_ENTRIES = 50
_NAME = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_KEY = rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_NAME}"
_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end"


@dataclass(frozen=True, order=True)
class Taint:
    key: str
    effect: str
    value: str = ""

    def as_object(self) -> dict[str, str]:
        """Return the taint as the Kubernetes API shows it, which is without an empty value."""
        return {name: text for name, text in vars(self).items() if text}


def labels(given: Mapping[str, str] | None) -> dict[str, str]:
    _check_count(len(given or {}), "node labels")
    found = {
        _key(key, "node label"): value(text or "", f"The value of node label {key}")
        for key, text in (given or {}).items()
    }
    for key in found:
        if key.startswith(OWN_PREFIX):
            raise Refused(f"The node label {key} is reserved for Magnum. Choose another prefix.")
    return found


def taints(given: Iterable[Mapping[str, str]] | None) -> tuple[Taint, ...]:
    items = list(given or ())
    _check_count(len(items), "node taints")
    found: dict[tuple[str, str], Taint] = {}
    for item in items:
        key, effect = _key(item.get("key") or "", "node taint"), item.get("effect") or ""
        if effect not in EFFECTS:
            raise Refused(f"The effect of node taint {key} must be one of {', '.join(EFFECTS)}.")
        taint = Taint(key, effect, value(item.get("value") or "", f"The value of node taint {key}"))
        if found.setdefault((key, effect), taint) != taint:
            raise Refused(f"The node taint {key}:{effect} is given with two values.")
    return tuple(sorted(found.values()))


def value(text: str, subject: str) -> str:
    text = str(text).strip()
    if text and not re.fullmatch(_NAME, text):
        raise Refused(f"{subject} is {text[:70]!r}, but Kubernetes takes {_RULE}.")
    return text


def value_for(name: str) -> str:
    """Return a valid label value for a group's name or role, since Magnum accepts any text."""
    if re.fullmatch(_NAME, name):
        return name
    start = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:50]
    return f"{start}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")


def _key(text: str, kind: str) -> str:
    text = str(text).strip()
    if len(text) > 317 or not re.fullmatch(_KEY, text):
        raise Refused(
            f"The {kind} {text[:70]!r} has a key that Kubernetes would refuse. "
            f"It takes an optional DOMAIN/ in lower case, and then {_RULE}."
        )
    return text


def _check_count(count: int, kind: str) -> None:
    if count > MAX_ENTRIES:
        raise Refused(f"There are {count} {kind}; the limit is {MAX_ENTRIES}.")
