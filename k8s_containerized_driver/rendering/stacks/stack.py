"""A request to Heat."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

TEMPLATE_VERSION = "wallaby"
# The parameter revision_N holds the ID of the request that wrote a stack's Nth revision.
REVISION = "revision_"


@dataclass(frozen=True)
class Stack:
    name: str
    timeout_minutes: int
    template: str = field(repr=False)
    files: Mapping[str, str] = field(repr=False, default_factory=dict)
    parameters: Mapping[str, object] = field(repr=False, default_factory=dict)
    # Sample user data by role, for people to read.
    example_user_data: Mapping[str, str] = field(repr=False, default_factory=dict)
