"""A project's quotas, and whether a request fits in them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from k8s_containerized_driver.errors import Refused

UNITS = {"ram": " MiB"}


@dataclass(frozen=True)
class Quota:
    # Negative for no limit, and None if the service does not show it.
    limit: int | None
    used: int = 0

    @property
    def room(self) -> int | None:
        """Return the unused amount, or None if there is no limit."""
        return None if self.limit is None or self.limit < 0 else max(self.limit - self.used, 0)


@dataclass(frozen=True)
class Flavor:
    cores: int
    ram: int
    name: str = ""


def check(needs: Mapping[str, int], quotas: Mapping[str, Quota], remedy: str) -> None:
    """Refuse the request, naming every exceeded quota. Needs with no known quota pass."""
    sentences = []
    for name, need in needs.items():
        quota, unit = quotas.get(name, Quota(None)), UNITS.get(name, "")
        if quota.room is not None and need > quota.room:
            sentences.append(
                f"Quota exceeded for {name}: the limit is {quota.limit}{unit}, with "
                f"{quota.used}{unit} in use, and this request needs {need}{unit}."
            )
    if sentences:
        raise Refused(" ".join([*sentences, remedy]))
