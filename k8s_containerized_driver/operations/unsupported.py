"""Operations that the driver does not have. Each is refused, and changes nothing."""

from __future__ import annotations

from typing import NoReturn

from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.errors import Refused


def refuse(what: str) -> NoReturn:
    raise Refused(f"The driver k8s_containerized_v1 cannot {what}. The cluster is unchanged.")


def refuse_ca_rotation(context: Context, cluster: Cluster) -> NoReturn:
    """Put the old CAs back on the object, and refuse.

    Magnum saves its new CAs even after a refusal. The nodes would never trust them, and
    `coe cluster config` would be broken for good.
    """
    if before := magnum_api.stored(cluster.uuid):
        unused = tuple(f for f in magnum_api.CERTIFICATE_FIELDS if before[f] != cluster[f])
        magnum_api.delete_certificates(context, cluster, unused)
        for field in unused:
            cluster[field] = before[field]
    refuse("rotate a cluster's CAs")
