"""Changing the lab as its operator would, for as long as a `with` lasts."""

import configparser
import contextlib
import functools

from keystoneclient.v3 import client

from lab import accounts, catalog, layout
from tests.functional import harness as h


def keystone():
    return client.Client(session=h.session(accounts.ADMIN), interface="public")


def as_admin(*arguments):
    return h.openstack("--os-username=admin", "--os-project-name=admin", *arguments)


@contextlib.contextmanager
def undone_by(undo, *arguments, **options):
    try:
        yield
    finally:
        undo(*arguments, **options)


def option(service, section, name, value, restart=False):
    return settings(service, {section: {name: value}}, restart)


@contextlib.contextmanager
def settings(service, sections, restart=False):
    """A value of None takes the option out."""
    path = layout.config_of(service)

    def write(text):
        path.write_text(text)
        if restart:
            h.service(service, "kill")
            h.service(service, "start")

    before = path.read_text()
    parser = configparser.RawConfigParser(default_section=None)
    parser.read_string(before)
    for section, options in sections.items():
        parser.read_dict({section: {name: value or "" for name, value in options.items()}})
        for name in (name for name, value in options.items() if value is None):
            parser.remove_option(section, name)
    with path.open("w") as file:
        parser.write(file)
    with undone_by(write, before):
        write(path.read_text())
        yield


@contextlib.contextmanager
def endpoint(service_type, interfaces=("public",), **changes):
    service = keystone().services.find(type=service_type)
    with contextlib.ExitStack() as undo:
        for each in keystone().endpoints.list(service=service, region_id=layout.REGION):
            if each.interface in interfaces:
                undo.callback(keystone().endpoints.update, each, url=each.url, enabled=True)
                keystone().endpoints.update(each, **changes)
        yield


@contextlib.contextmanager
def without_image_property(name, key):
    admin, url = h.session(accounts.ADMIN), f"{catalog.api('glance')}/v2/images"
    (image,) = admin.get(url, params={"name": name}).json()["images"]
    url += f"/{image['id']}"
    kind = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    patch = functools.partial(admin.patch, url, headers=kind)
    patch(json=[{"op": "remove", "path": f"/{key}"}])
    with undone_by(patch, json=[{"op": "add", "path": f"/{key}", "value": image[key]}]):
        yield
