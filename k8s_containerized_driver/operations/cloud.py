"""Calls to the cloud's services other than Heat."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Network
from typing import Any
from urllib.parse import quote

from keystoneauth1 import adapter, exceptions
from keystoneclient.v3 import client as keystone
from requests.exceptions import JSONDecodeError

from k8s_containerized_driver import conf, magnum_api
from k8s_containerized_driver.errors import DriverError, Forbidden, Refused
from k8s_containerized_driver.operations import reasons
from k8s_containerized_driver.operations.unlogged import Unlogged
from k8s_containerized_driver.spec.cluster import Subnet

TIMEOUT_SECONDS = 60
# The path below each catalog entry, unless the entry ends with it.
VERSIONS = {"network": "v2.0", "image": "v2", "load-balancer": "v2"}
SSH_KEY = re.compile(r"(?m)^\s*((?:ssh|ecdsa|sk)-[\w@.-]+)[ \t]+([A-Za-z0-9+/=]+)")
# Of a server whose system is running.
RUNNING = ("ACTIVE", "MIGRATING", "VERIFY_RESIZE", "PASSWORD")

Document = dict[str, Any]


class Cloud:
    def __init__(self, session: Any) -> None:
        self._session = session

    def has_service(self, service_type: str) -> bool:
        return bool(self._urls(service_type, magnum_api.interface(), magnum_api.region()))

    def url(self, service_type: str, interface: str) -> str:
        region = magnum_api.region()
        urls = self._urls(service_type, interface, region)
        if service_type == "identity":
            # Regions share one Keystone, which may be listed in only one of them.
            urls = (urls or self._urls(service_type, interface, None))[:1]
        if not urls:
            where = f" in the region {region}" if region else ""
            raise Refused(f"The catalog has no {interface} endpoint of {service_type}{where}.")
        if len(set(urls)) > 1 and not region:
            raise Refused(
                f"The catalog has several {interface} endpoints of {service_type}. "
                f"The operator must choose a region, with [{conf.GROUP}] region_name."
            )
        return urls[0].rstrip("/")

    def keystone_url(self, interface: str) -> str:
        return re.sub(r"/v(2\.0|3)$", "", self.url("identity", interface)) + "/v3"

    def keystone_url_for_nodes(self) -> str:
        """Not the one in Heat's metadata, which on many clouds is the internal one."""
        return self.keystone_url(conf.options().node_interface)

    def heat_url_for_nodes(self) -> str:
        url = self.url("orchestration", conf.options().node_interface)
        return url.replace(self.token.project_id, "{project_id}")

    def lists(self, service: str, kind: str) -> bool:
        """Whether that service is really at its endpoint."""
        return kind in self._get(service, kind, {"limit": 1})

    def images(self, filters: Document) -> list[Document]:
        return self.listed("image", "images", filters)

    def image(self, name_or_id: str) -> Document:
        found = self._get("image", f"images/{quote(name_or_id, safe='')}")
        return found or self._only("image", "images", name_or_id)

    def image_id(self, name_or_id: str) -> str:
        """By ID from here on, since a name can pass to another image."""
        image = self.image(name_or_id)
        if image["status"] != "active":
            raise Refused(f"The image {name_or_id} is {image['status']}, not active.")
        return str(image["id"])

    def os_distro(self, image_id: str) -> str:
        return str(self._get("image", f"images/{image_id}").get("os_distro") or "")

    def image_is_active(self, image_id: str) -> bool:
        return self._get("image", f"images/{image_id}").get("status") == "active"

    def server_states(self, server_ids: Iterable[str], prefix: str) -> dict[str, str]:
        """Nova's status of each that still exists. `prefix` finds most of them in one call."""
        listed = self._get("compute", "servers/detail", {"name": f"^{prefix}"})
        # Or a proxy's 404 would make every server look deleted.
        if "servers" not in listed:
            raise DriverError("The compute service's endpoint does not list servers.")
        known = {server["id"]: server for server in listed["servers"]}
        found = (
            known.get(each) or self._get("compute", f"servers/{each}").get("server")
            for each in server_ids
        )
        return {server["id"]: server["status"] for server in found if server}

    def external_network_id(self, name_or_id: str) -> str:
        return str(self._only("network", "networks", name_or_id, {"router:external": True})["id"])

    def subnet(self, network: str | None, subnet: str | None) -> Subnet | None:
        """Either may be left out if the other settles it."""
        if not network and not subnet:
            return None
        within = {"network_id": self._only("network", "networks", network)["id"]} if network else {}
        if subnet:
            found = self._only("network", "subnets", subnet, within)
        else:
            choices = self.listed("network", "subnets", within | {"ip_version": 4})
            choices = [choice for choice in choices if choice["ip_version"] == 4]
            if len(choices) != 1:
                raise Refused(
                    f"The network {network} has {len(choices)} IPv4 subnets; "
                    "name one with --fixed-subnet."
                )
            found = choices[0]
        if found["ip_version"] != 4:
            raise Refused(f"The subnet {subnet} is IPv6; nodes need an IPv4 one.")
        return Subnet(found["id"], found["network_id"], IPv4Network(found["cidr"]))

    def ssh_keys(self, keypair: str | None) -> tuple[str, ...]:
        if not keypair:
            return ()
        found = self._get("compute", f"os-keypairs/{quote(keypair, safe='')}")
        if not found:
            raise Refused(f"You have no keypair named {keypair}.")
        keys = tuple(map(" ".join, SSH_KEY.findall(found["keypair"]["public_key"])))
        if not keys:
            raise Refused(f"The keypair {keypair} holds no SSH public key.")
        return keys

    @functools.cached_property
    def keystone(self) -> Any:
        """A client. Regions share one Keystone, which may be listed in only one of them."""
        where = {"interface": magnum_api.interface(), "region_name": magnum_api.region()}
        with calling("identity"):
            try:
                listed = self._session.get_endpoint(service_type="identity", **where)
            except exceptions.EndpointNotFound:
                listed = None
            where |= {} if listed else {"region_name": None}
            return keystone.Client(session=Unlogged(self._session), **where)

    @functools.cached_property
    def token(self) -> Any:
        """From Keystone, since Magnum can be set to leave the catalog out of its copy."""
        with calling("identity"):
            return self.keystone.tokens.validate(self._session.get_token())

    def _urls(self, service_type: str, interface: str, region: str | None) -> tuple[str, ...]:
        urls = self.token.service_catalog.get_urls(
            service_type=service_type, endpoint_type=interface, region_name=region
        )
        return tuple(urls or ())

    def _only(
        self, service: str, kind: str, name_or_id: str, filters: Document | None = None
    ) -> Document:
        for key in ("id", "name") if service == "network" else ("name",):
            found = self.listed(service, kind, {key: name_or_id, **(filters or {})})
            if len(found) > 1:
                raise Refused(f"There are {len(found)} {kind} named {name_or_id}; give the ID.")
            if found:
                return found[0]
        where = " on that network" if filters and "network_id" in filters else ""
        raise Refused(f"The {kind[:-1]} {name_or_id} was not found{where}.")

    def listed(self, service: str, path: str, filters: Document) -> list[Document]:
        """Neutron and Octavia say in KIND_links that there is another page."""
        kind, page = path.rpartition("/")[2], self._get(service, path, filters)
        found = list(page.get(kind, []))
        while page.get(kind) and any(x["rel"] == "next" for x in page.get(f"{kind}_links", [])):
            page = self._get(service, path, filters | {"marker": found[-1]["id"]})
            found += page.get(kind, [])
        return found

    def _get(self, service: str, path: str, query: Document | None = None) -> Document:
        """Empty if there is no such thing."""
        with calling(service), contextlib.suppress(exceptions.NotFound):
            return dict(self._request("GET", service, path, query).json())
        return {}

    def delete(self, service: str, path: str, query: Document | None = None) -> bool:
        """False if it is busy, and must be asked again. What is gone counts as deleted."""
        with calling(service), contextlib.suppress(exceptions.NotFound):
            try:
                self._request("DELETE", service, path, query)
            except exceptions.Conflict:
                return False
        return True

    def _request(self, method: str, service: str, path: str, query: Document | None) -> Any:
        where = {"interface": magnum_api.interface(), "region_name": magnum_api.region()}
        api = adapter.Adapter(self._session, service, **where)
        base = api.get_endpoint().rstrip("/")
        if service in VERSIONS and not re.search(r"/v2(\.0)?$", base):
            base += f"/{VERSIONS[service]}"
        return api.request(f"{base}/{path}", method, params=query, timeout=TIMEOUT_SECONDS)


@contextlib.contextmanager
def calling(service: str) -> Iterator[None]:
    try:
        yield
    except exceptions.ClientException as error:
        kind = Forbidden if isinstance(error, exceptions.Forbidden) else DriverError
        raise kind(reasons.tidy(f"A call to the {service} service failed: {error}")) from None
    except JSONDecodeError:
        raise DriverError(f"The {service} service's endpoint does not answer in JSON.") from None
