"""One session's access to the cloud: the catalog, and a client for each service except Heat."""

from __future__ import annotations

import atexit
import contextlib
import functools
import re
from typing import Any

from keystoneauth1 import exceptions
from keystoneauth1.session import Session
from keystoneclient.v3 import client as keystone
from openstack import connection
from openstack.exceptions import NotFoundException

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.clients.cinder import Cinder
from k8s_containerized_driver.clients.glance import Glance
from k8s_containerized_driver.clients.neutron import Neutron
from k8s_containerized_driver.clients.nova import Nova
from k8s_containerized_driver.clients.octavia import Octavia
from k8s_containerized_driver.clients.unlogged import Unlogged
from k8s_containerized_driver.errors import Refused

TIMEOUT_SECONDS = 60


class Cloud:
    def __init__(self, session: Any) -> None:
        self.session = session

    @property
    def nova(self) -> Nova:
        return Nova(self._sdk)

    @property
    def neutron(self) -> Neutron:
        return Neutron(self._sdk)

    @property
    def glance(self) -> Glance:
        return Glance(self._sdk)

    @property
    def cinder(self) -> Cinder:
        return Cinder(self._sdk)

    @property
    def octavia(self) -> Octavia:
        return Octavia(self._sdk)

    def has_service(self, service_type: str) -> bool:
        return bool(self._urls(service_type, magnum_api.interface(), magnum_api.region()))

    def lists_type(self, service_type: str) -> bool:
        """Return whether the catalog has exactly this type. `has_service` also takes an alias."""
        return any(each["type"] == service_type for each in self.token.service_catalog.catalog)

    def region(self) -> str | None:
        """Return the configured region, or else that of the catalog's only Heat."""
        (listed,) = self.token.service_catalog.get_endpoints("orchestration").values()
        return magnum_api.region() or listed[0].get("region")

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
        """Return Keystone's URL from the catalog. The URL in Heat's metadata is often internal."""
        return self.keystone_url(conf.options().node_interface)

    def heat_url_for_nodes(self) -> str:
        url = self.url("orchestration", conf.options().node_interface)
        return url.replace(self.token.project_id, "{project_id}")

    def optional_url_for_nodes(self, service_type: str) -> str:
        """Return an empty string if the catalog has no single such endpoint."""
        with contextlib.suppress(Refused):
            return self.url(service_type, conf.options().node_interface)
        return ""

    def lists(self, service: str, kind: str) -> bool:
        """Return whether the service's endpoint can list that kind of resource."""
        # openstacksdk raises KeyError for an answer that is JSON but holds no such list.
        with calling(service), contextlib.suppress(NotFoundException, KeyError):
            next(getattr(getattr(self._sdk, service), kind)(limit=1), None)
            return True
        return False

    @functools.cached_property
    def keystone(self) -> Any:
        """Return a Keystone client, from any region if the configured region lists no Keystone."""
        where = {"interface": magnum_api.interface(), "region_name": magnum_api.region()}
        with calling("identity"):
            try:
                listed = self.session.get_endpoint(service_type="identity", **where)
            except exceptions.EndpointNotFound:
                listed = None
            where |= {} if listed else {"region_name": None}
            return keystone.Client(session=Unlogged(self.session), **where)

    @functools.cached_property
    def token(self) -> Any:
        """Return the token's data from Keystone. Magnum's copy may lack the service catalog."""
        with calling("identity"):
            return self.keystone.tokens.validate(self.session.get_token())

    def _urls(self, service_type: str, interface: str, region: str | None) -> tuple[str, ...]:
        urls = self.token.service_catalog.get_urls(
            service_type=service_type, endpoint_type=interface, region_name=region
        )
        return tuple(urls or ())

    @functools.cached_property
    def _sdk(self) -> Any:
        # Magnum's session has no timeout by default, and version discovery uses the session's
        # timeout.
        own = self.session
        timed = Session(
            own.auth, own.session, verify=own.verify, cert=own.cert, timeout=TIMEOUT_SECONDS
        )
        made = connection.Connection(
            # Do not log responses: Nova shows an admin each server's user data, which contains
            # keys.
            session=Unlogged(timed, TIMEOUT_SECONDS),
            interface=magnum_api.interface(),
            region_name=magnum_api.region(),
            block_storage_api_version="3",
        )
        # openstacksdk 4.4 would keep every connection, with its token, until the conductor exits.
        atexit.unregister(made.close)
        return made
