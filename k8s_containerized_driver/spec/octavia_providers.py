"""What Octavia's providers support. The API does not say, so unknown ones are not checked."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec.labels import Labels

AMPHORA = ("round_robin", "least_connections", "source_ip")
ALGORITHMS = {
    **dict.fromkeys(("amphora", "amphorav2", "octavia"), AMPHORA),
    "ovn": ("source_ip_port",),
}


def resolve(labels: Labels, offered: Sequence[str]) -> Labels:
    """Refuse labels that the provider cannot honour. Select OVN if it is the only provider.

    `offered` is empty if the cloud's providers are not known.
    """
    provider = labels.octavia_provider or ("ovn" if list(offered) == ["ovn"] else None)
    if provider and offered and provider not in offered:
        raise Refused(
            f"The label octavia_provider is {provider}, but this cloud's Octavia has only "
            f"{', '.join(sorted(offered))}."
        )
    algorithm, candidates = labels.octavia_lb_algorithm, [provider] if provider else offered
    unable = [name for name in candidates if algorithm not in ALGORITHMS.get(name, [algorithm])]
    if algorithm and unable and len(unable) == len(candidates):
        raise Refused(
            f"The label octavia_lb_algorithm is {algorithm}, but the Octavia provider {unable[0]} "
            f"has only {', '.join(ALGORITHMS[unable[0]])}."
        )
    # Octavia does not tell which provider is its default, and that is usually amphora.
    if algorithm and unable and algorithm not in AMPHORA:
        able = ", ".join(sorted(set(candidates) - set(unable)))
        raise Refused(
            f"The label octavia_lb_algorithm is {algorithm}, which the Octavia provider "
            f"{unable[0]} lacks. Choose another with the label octavia_provider: {able}."
        )
    return dataclasses.replace(labels, octavia_provider=provider)
