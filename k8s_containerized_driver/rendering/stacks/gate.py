"""Hides a worker's image, flavor and subnet from Heat's validation of the list of workers.

Heat validates a whole stack within one RPC call, which times out after 60 seconds. It would look
these values up again for each worker. Heat still checks them when it makes each server.
"""

from __future__ import annotations

from typing import Any

# The first resource of kube_minions. A reference to it gives its name until Heat has adopted it,
# and its external ID after that.
NAME, EXTERNAL_ID = "gate", "open"


def behind(value: object) -> dict[str, object]:
    """Return a function that gives an empty string in a validation, and otherwise the value."""
    params = {NAME: "", EXTERNAL_ID: value}
    return {"str_replace": {"template": {"get_resource": NAME}, "params": params}}


def value_of(given: Any) -> str:
    """Undo `behind`. A worker of the first release has plain values."""
    return str(given if isinstance(given, str) else given["str_replace"]["params"][EXTERNAL_ID])
