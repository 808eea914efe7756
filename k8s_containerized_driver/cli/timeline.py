"""draw the steps of each node's first boot as bars"""

from __future__ import annotations

import argparse
import shutil
from typing import Any
from urllib.parse import quote

from keystoneauth1 import adapter, exceptions
from requests.exceptions import JSONDecodeError

from k8s_containerized_driver.cli import bars
from k8s_containerized_driver.clients import nodes, reasons
from k8s_containerized_driver.errors import DriverError, Refused

EPILOG = (
    "It logs in as `openstack` does: with the OS_* variables, or with OS_CLOUD and clouds.yaml."
)
TIMEOUT_SECONDS = 180


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EPILOG
    parser.add_argument("cluster", help="its name or UUID")


def run(arguments: argparse.Namespace) -> int:
    # Only now, since it is slow to load.
    from openstack import config
    from openstack.exceptions import SDKException

    if not (name := arguments.cluster.strip()):
        raise Refused("Give a cluster's name or UUID.")
    try:
        found = _nodes(config.get_cloud_region(api_timeout=TIMEOUT_SECONDS), name)
    except (exceptions.AuthPluginException, SDKException) as error:
        raise Refused(f"There is no login to a cloud: {error} {EPILOG}") from None
    except (exceptions.ClientException, JSONDecodeError, OSError) as error:
        raise DriverError(reasons.tidy(f"Could not read the cluster {name}: {error}")) from None
    if not any(node.boot for node in found):
        raise DriverError(f"No node of the cluster {name} has reported its steps yet.")
    boots = {node.name: node.boot for node in found if node.name}
    print(bars.draw(boots, shutil.get_terminal_size().columns))
    return 0


def _nodes(cloud: Any, name: str) -> list[nodes.Node]:
    def api(service_type: str, **headers: str) -> adapter.Adapter:
        where = {"interface": cloud.get_interface(), "region_name": cloud.region_name or None}
        return adapter.Adapter(
            cloud.get_session(), service_type, additional_headers=headers, **where
        )

    magnum = api("container-infra", **{"OpenStack-API-Version": "container-infra 1.9"})
    try:
        cluster = magnum.get(f"/clusters/{quote(name, safe='', errors='replace')}").json()["uuid"]
    # Some names, such as "detail" and "..", are the paths of other things.
    except (exceptions.NotFound, KeyError):
        raise Refused(f"The project has no cluster {name}.") from None
    except exceptions.Conflict:
        raise Refused(f"Several clusters are named {name}. Give the UUID.") from None
    path = f"/clusters/{cluster}/nodegroups"
    groups = magnum.get(path).json()["nodegroups"]
    stacks = (magnum.get(f"{path}/{group['uuid']}").json()["stack_id"] for group in groups)
    found = []
    for stack in filter(None, dict.fromkeys(stacks)):
        shown = api("orchestration").get(f"/stacks/{stack}").json()["stack"]
        outputs = {each["output_key"]: each["output_value"] for each in shown.get("outputs", [])}
        found += nodes.from_output(outputs.get("masters")) + nodes.from_output(
            outputs.get("workers")
        )
    return found
