"""Converts the errors of openstacksdk and keystoneauth into the driver's errors."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from http import HTTPStatus

from keystoneauth1 import exceptions as auth_errors
from openstack import exceptions as sdk_errors
from requests.exceptions import JSONDecodeError

from k8s_containerized_driver.clients import reasons
from k8s_containerized_driver.errors import DriverError, Forbidden


@contextlib.contextmanager
def calling(service: str) -> Iterator[None]:
    """Convert errors from calls to the service. Consume lazy SDK listings inside this block."""
    try:
        yield
    except (auth_errors.ClientException, sdk_errors.SDKException) as error:
        status = getattr(error, "http_status", None) or getattr(error, "status_code", None)
        kind = Forbidden if status == HTTPStatus.FORBIDDEN else DriverError
        raise kind(reasons.tidy(f"A call to the {service} service failed: {error}")) from None
    except JSONDecodeError:
        raise DriverError(f"The {service} service's endpoint does not answer in JSON.") from None
