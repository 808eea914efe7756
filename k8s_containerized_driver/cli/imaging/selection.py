"""Parsing the command-line options that select images and registries."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import label_parsing, values
from k8s_containerized_driver.spec.images import Image

PREFIX = "container_infra_prefix"
# A placeholder. A kube_tag with a suffix requires a registry, but a tarball has none yet.
NO_REGISTRY = "registry.invalid"


def labels(given: Mapping[str, str], for_nodes: bool) -> label_parsing.Parsed:
    return label_parsing.parse(given, defaults=None if for_nodes else {PREFIX: NO_REGISTRY})


def prefix(option: str, text: str) -> str:
    """Parse a registry prefix by the same rules as the label container_infra_prefix."""
    try:
        return str(values.REGISTRY_PREFIX.parse(text.strip()))
    except ValueError as error:
        # The message omits the value, which may contain a password.
        raise Refused(f"{option} is not valid: {error}.") from None


def target(to: str | None, given: Mapping[str, str]) -> str:
    label = label_parsing.tidy(given).get(PREFIX)
    named = {"--to": to, f"The label {PREFIX}": label}
    found = {prefix(option, text) for option, text in named.items() if text is not None}
    if not found:
        raise Refused(f"Name the target registry with --to PREFIX or the label {PREFIX}.")
    if len(found) > 1:
        raise Refused(f"--to and the label {PREFIX} name different registries. Give only one.")
    return found.pop()


def hosts(flags: Sequence[str]) -> list[str]:
    try:
        return [values.registry_host(word) for word in _words(flags)]
    except ValueError as error:
        raise Refused(f"--insecure-registry is not valid: {error}.") from None


def narrow(images: Sequence[Image], only: Sequence[str], skip: Sequence[str]) -> list[Image]:
    known = [image.name for image in images]
    kept, dropped = _words(only), _words(skip)
    if unknown := [name for name in (*kept, *dropped) if name not in known]:
        raise Refused(f"{unknown[0]!a} is not one of the images {', '.join(known)}.")
    left = [i for i in images if i.name not in dropped and (i.name in kept or not only)]
    if not left:
        raise Refused("--only and --skip leave no image.")
    return left


def _words(flags: Sequence[str]) -> list[str]:
    return re.findall(r"[^\s,;]+", " ".join(flags).lower())
