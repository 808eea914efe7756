"""Runs the checks in order. A check is skipped if one that it depends on has failed."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Generator, Iterator, Mapping, Sequence

from keystoneauth1 import exceptions

from k8s_containerized_driver.cli.preflight import (
    endpoints,
    host_images,
    identity,
    probe,
    registry,
    settings,
)
from k8s_containerized_driver.cli.preflight.findings import FAIL, Finding, Findings
from k8s_containerized_driver.clients import magnum_api, reasons
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import DriverError

Line = tuple[str, Finding]


def run(
    labels: Mapping[str, str], images: Sequence[str], heat_config: str | None
) -> Iterator[Line]:
    reauthenticates = identity.heat_reauthenticates(heat_config) if heat_config else None
    yield from _check("driver", settings.driver())
    options_are_valid = yield from _check("options", settings.options(labels))
    if options_are_valid:
        yield from _check("user data", settings.user_data(labels))

    needs_cni_image = False
    if (yield from _check("service user", identity.login())):
        session = magnum_api.service_session()
        cloud = Cloud(session)
        if not (yield from _check("roles", identity.roles(cloud))):
            # Services would reject the service user and appear broken, so try the tenant's login.
            with contextlib.suppress(exceptions.ClientException):
                cloud = Cloud(probe.tenant_session(session) or session)
        yield from _check("trustee domain", identity.trustee_domain())
        yield from _check("token life", identity.token_life(cloud, reauthenticates))
        if (yield from _check("catalog", endpoints.for_conductor(cloud))):
            if options_are_valid:
                yield from _check("signal URL", endpoints.for_nodes(cloud))
            yield from _check("Heat", probe.stack(session))
            if (yield from _check("image", host_images.properties(cloud, images))):
                needs_cni_image = host_images.any_is_coreos(cloud)
    if options_are_valid:
        yield from _check("registry", registry.tags(labels, needs_cni_image))


def _check(subject: str, findings: Findings) -> Generator[Line, None, bool]:
    """Yield the findings under that subject, and return whether none of them is a failure."""
    passed = True
    try:
        for finding in findings:
            passed &= finding.level != FAIL
            yield subject, dataclasses.replace(finding, text=reasons.tidy(finding.text))
    except DriverError as error:
        yield subject, Finding(FAIL, str(error), "Fix this error, and run the check again.")
        return False
    return passed
