"""Checks Magnum's service user, and whether a token can expire during a cluster create."""

from __future__ import annotations

import datetime

from keystoneauth1 import exceptions
from oslo_config import cfg

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec.cluster import DEFAULT_TIMEOUT_MINUTES

USE_TRUSTS = "Set [DEFAULT] reauthentication_auth_method = trusts in heat.conf, and restart Heat."


def login() -> Findings:
    try:
        session = magnum_api.service_session()
        session.get_token()
    except conf.SUBSTITUTION_ERRORS:
        text = f"An option of [keystone_auth] {conf.BAD_SUBSTITUTION}"
        yield Finding(FAIL, text, "Correct it, and restart Magnum's API and conductor.")
    except (exceptions.SSLError, OSError) as error:
        remedy = "Set [keystone_auth] cafile to the cloud's CA."
        yield Finding(FAIL, f"The user cannot log in: {error}", remedy)
    except exceptions.ClientException as error:
        remedy = (
            "Give [keystone_auth] an auth_type, auth_url, username, password, project_name and "
            "their domains that Keystone accepts, and for a private CA a cafile."
        )
        yield Finding(FAIL, f"The user cannot log in: {error}", remedy)
    else:
        yield Finding(OK, "The user can log in.")


def roles(cloud: Cloud) -> Findings:
    user, project, held = cloud.token.username, cloud.token.project_name, cloud.token.role_names
    if "admin" in map(str.lower, held):
        yield Finding(OK, f"{user} has the role admin.")
    else:
        yield Finding(
            FAIL,
            f"{user} lacks the role admin, without which Heat does not show it tenants' stacks.",
            f"openstack role add --user {user} --project {project} admin",
        )


def trustee_domain() -> Findings:
    if not magnum_api.makes_trustees():
        return
    if problem := magnum_api.trustee_domain_problem():
        yield Finding(
            FAIL,
            f"Magnum cannot create the trustee user that it needs for each cluster: {problem}",
            "Give [trust] a trustee_domain_name, and the login of that domain's admin.",
        )
    else:
        yield Finding(OK, "Magnum can create a trustee user for each cluster.")


def heat_reauthenticates(path: str) -> bool:
    heat = cfg.ConfigOpts()
    heat.register_opt(cfg.StrOpt("reauthentication_auth_method"))
    try:
        heat(["--config-file", path], default_config_dirs=[])
        return bool(heat["reauthentication_auth_method"] == "trusts")
    except (cfg.Error, OSError, UnicodeError) as error:
        raise Refused(magnum_api.unreadable(error)) from None


def token_life(cloud: Cloud, reauthenticates: bool | None) -> Findings:
    """Check the token lifetime. `reauthenticates` is None if Heat's settings are not known."""
    minutes = round((cloud.token.expires - cloud.token.issued) / datetime.timedelta(minutes=1))
    life = f"Tokens last {minutes} min"
    if reauthenticates:
        yield Finding(OK, f"{life}, and Heat reauthenticates when one expires.")
    elif reauthenticates is None:
        yield Finding(
            WARN,
            f"{life}. Without heat.conf, the check cannot tell whether Heat reauthenticates.",
            f"Give --heat-config-file. {USE_TRUSTS}",
        )
    else:
        level = FAIL if minutes <= DEFAULT_TIMEOUT_MINUTES else WARN
        yield Finding(level, f"{life}, and a create that outlasts its token fails.", USE_TRUSTS)
