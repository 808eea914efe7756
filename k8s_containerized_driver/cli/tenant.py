"""Reading a cluster through the cloud's APIs, with a tenant's login and without Magnum's code."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from keystoneauth1 import adapter, exceptions
from requests.exceptions import JSONDecodeError

from k8s_containerized_driver.clients import reasons
from k8s_containerized_driver.errors import DriverError, Refused

EPILOG = (
    "It logs in as `openstack` does: with the OS_* variables, or with OS_CLOUD and clouds.yaml."
)
TIMEOUT_SECONDS = 180


@dataclass(frozen=True)
class Found:
    # As Magnum's API shows them.
    cluster: dict[str, Any]
    groups: list[dict[str, Any]]
    heat: Any
    magnum: adapter.Adapter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EPILOG
    parser.add_argument("cluster", help="the cluster's name or UUID")


@contextlib.contextmanager
def reading(name_or_uuid: str) -> Iterator[Found]:
    # These are imported here because they are slow to load, and most commands do not need them.
    from openstack import config
    from openstack.exceptions import SDKException

    from k8s_containerized_driver.clients.heat import Heat

    if not (name := name_or_uuid.strip()):
        raise Refused("Give a cluster's name or UUID.")
    try:
        cloud = config.get_cloud_region(api_timeout=TIMEOUT_SECONDS)
        session, interface = cloud.get_session(), cloud.get_interface()
        magnum = adapter.Adapter(
            session,
            "container-infra",
            interface=interface,
            region_name=cloud.region_name or None,
            additional_headers={"OpenStack-API-Version": "container-infra 1.9"},
        )
        yield Found(*_rows(magnum, name), Heat(session, interface, cloud.region_name), magnum)
    except (exceptions.AuthPluginException, SDKException) as error:
        raise Refused(f"There is no login to a cloud: {error} {EPILOG}") from None
    except (exceptions.ClientException, JSONDecodeError, OSError) as error:
        raise DriverError(reasons.tidy(f"Could not read the cluster {name}: {error}")) from None


def _rows(magnum: adapter.Adapter, name: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    try:
        cluster = magnum.get(f"/clusters/{quote(name, safe='', errors='replace')}").json()
        path = f"/clusters/{cluster['uuid']}/nodegroups"
    # Some names, such as "detail" and "..", are the paths of other things.
    except (exceptions.NotFound, KeyError):
        raise Refused(f"The project has no cluster {name}.") from None
    except exceptions.Conflict:
        raise Refused(f"Several clusters are named {name}. Give the UUID.") from None
    listed = magnum.get(path).json()["nodegroups"]
    return cluster, [magnum.get(f"{path}/{group['uuid']}").json() for group in listed]
