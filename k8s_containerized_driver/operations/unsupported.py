"""Operations that the driver does not have. Each is refused, and changes nothing."""

from __future__ import annotations

from typing import NoReturn

from k8s_containerized_driver.errors import Refused


def refuse(what: str) -> NoReturn:
    raise Refused(f"The driver k8s_containerized_v1 cannot {what}. The cluster is unchanged.")
