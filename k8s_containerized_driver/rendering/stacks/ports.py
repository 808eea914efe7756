"""A port's address, as a Heat function."""

from __future__ import annotations


def address(port: str, subnet: object) -> dict[str, object]:
    """Return the function that gives the address of the resource `port` on that subnet.

    Neutron adds an address for each SLAAC subnet of the network, and any of them may come first.
    Heat's yaql could select the right one, but all of an engine's threads share its one parser.
    So the address is cut from the list's JSON: {"ip_address": "ADDRESS", "subnet_id": "SUBNET"}.
    """
    listed = {"list_join": ["", {"get_attr": [port, "fixed_ips"]}]}
    after_address = {"list_join": ["", ['", "subnet_id": "', subnet]]}
    return {"str_split": ['"', {"str_split": [after_address, listed, 0]}, -1]}
