"""The config files that a cluster's controllers are given, and what Keystone makes of them."""

import configparser
import json

from keystoneauth1 import exceptions, session
from keystoneauth1.identity import v3

from lab import accounts, catalog, layout
from tests.functional import harness as h
from tests.functional import operator


def parse(text):
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {name: {k: json.loads(v) for k, v in parser[name].items()} for name in parser.sections()}


def access(config):
    """The token that the file gets, or None."""
    own = config["Global"]
    if "password" in own:
        fields = {"user_id": own["user-id"], "project_id": own["tenant-id"]}
        login = v3.Password(own["auth-url"], password=own["password"], **fields)
    else:
        fields = {
            f"application_credential_{k}": own[f"application-credential-{k}"]
            for k in ("id", "secret")
        }
        login = v3.ApplicationCredential(own["auth-url"], **fields)
    try:
        return login.get_access(session.Session(verify=catalog.ca_file() or True))
    except (exceptions.Unauthorized, exceptions.NotFound):
        return None


def secret(config):
    return config["Global"].get("password") or config["Global"]["application-credential-secret"]


def new_member(name, *more_roles):
    keystone = operator.keystone()
    user = keystone.users.create(name, domain="default", password=layout.PASSWORD)
    for wanted in ("member", *more_roles):
        (role,) = keystone.roles.list(name=wanted) or [keystone.roles.create(wanted)]
        keystone.roles.grant(role, user=user, project=h.session().get_project_id())
    return user


def left_in_keystone(cluster):
    keystone = operator.keystone()
    member = keystone.users.find(name=accounts.MEMBER.user)
    found = [*keystone.users.list(), *keystone.application_credentials.list(user=member.id)]
    return [each.name for each in found if cluster.uuid in each.name]


def rotate(cluster):
    """What the client says. It prints a failure too, and exits with 0."""
    return h.openstack("coe", "credential", "rotate", cluster.uuid)
