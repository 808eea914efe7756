"""Octavia's back ends. Instead of an amphora, a haproxy process runs on the VIP's port."""

from typing import Any

from octavia.amphorae.drivers.noop_driver.driver import NoopAmphoraLoadBalancerDriver
from octavia.common import utils
from octavia.network.drivers.neutron.allowed_address_pairs import AllowedAddressPairsDriver

from lab.machines.record import Nic
from lab.network import fabric
from lab.processes import wait_for
from lab.real.haproxy import Haproxy

_haproxies: dict[str, Haproxy] = {}


class Network(AllowedAddressPairsDriver):
    """The real network driver, without its calls to Nova."""

    def plug_port(self, amphora: Any, port: Any) -> Any:
        plugged = self.network_proxy.update_port(port.id, device_id=amphora.compute_id)
        return self._port_to_octavia_interface(amphora.compute_id, plugged)

    def unplug_network(self, compute_id: str, network_id: str) -> None:
        pass

    def deallocate_vip(self, vip: Any) -> None:
        if haproxy := _haproxies.pop(vip.port_id, None):
            haproxy.remove()
        super().deallocate_vip(vip)


class Amphora(NoopAmphoraLoadBalancerDriver):
    def update(self, balancer: Any) -> None:
        vip = balancer.vip
        if vip.port_id not in _haproxies:
            neutron = utils.get_network_driver().network_proxy
            mac = neutron.update_port(vip.port_id, binding_host_id="lab").mac_address
            subnet, mtu = neutron.get_subnet(vip.subnet_id), neutron.get_network(vip.network_id).mtu
            addresses = (vip.ip_address, subnet.cidr, subnet.gateway_ip)
            nic = Nic.of_port(vip.network_id, vip.port_id, mac, *addresses, mtu)
            wait_for("Neutron's wiring", lambda: fabric.has_port(nic), 60)
            _haproxies[vip.port_id] = Haproxy(nic)
        _haproxies[vip.port_id].serve([each for each in balancer.listeners if each.default_pool])
