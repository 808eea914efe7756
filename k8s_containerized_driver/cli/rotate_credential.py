"""replace a cluster's cloud logins; unlike the openstack client, exit with 1 if that fails"""

from __future__ import annotations

import argparse

from k8s_containerized_driver.cli import tenant
from k8s_containerized_driver.clients import reasons
from k8s_containerized_driver.errors import DriverError, Refused

add_arguments = tenant.add_arguments
NOT_ACCEPTABLE = 406


def run(arguments: argparse.Namespace) -> int:
    with tenant.reading(arguments.cluster) as found:
        answer = found.magnum.patch(
            f"/credentials/{found.cluster['uuid']}",
            headers={"OpenStack-API-Version": "container-infra 1.12"},
            raise_exc=False,
        )
        if answer.status_code == NOT_ACCEPTABLE:
            raise Refused("A rotation of the credential needs Magnum 21 or later.")
        if not answer.ok:
            details = " ".join(each["detail"] for each in answer.json().get("errors", ()))
            raise DriverError(reasons.tidy(details or f"Magnum answered {answer.status_code}."))
    print(f"The cluster {found.cluster['uuid']} has new logins, and the old ones are revoked.")
    return 0
