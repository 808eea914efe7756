"""Checking that Heat can make a trust for the caller, as it must for every stack."""

from __future__ import annotations

from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import Forbidden, Refused

REMEDY = "Log in with a password or a token."


def check(cloud: Cloud) -> None:
    """Refuse an application credential that Keystone allows no trust. Heat would only say 500."""
    credential = cloud.token.get("application_credential")
    if not credential:
        return
    if credential.get("restricted"):
        raise Refused(
            "You are logged in with a restricted application credential, for which Heat can make "
            f"no trust, and so no stack. {REMEDY}"
        )
    try:
        # A Keystone that refuses trusts to an unrestricted credential also refuses to list them.
        with calling("identity"):
            cloud.keystone.trusts.list(trustor_user=cloud.token.user_id)
    except Forbidden:
        raise Refused(
            "You are logged in with an application credential, and this cloud's Keystone allows "
            f"it no trust, which Heat needs for every stack. {REMEDY}"
        ) from None
