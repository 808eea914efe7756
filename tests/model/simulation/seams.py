"""The patches that put the driver and Magnum's conductor into a simulated world."""

from __future__ import annotations

import contextlib
import functools
import importlib
import uuid
from types import SimpleNamespace
from unittest import mock

from keystoneauth1 import fixture
from keystoneclient import access
from magnum.common import clients
from magnum.conductor import utils as conductor_utils
from magnum.conductor.handlers.common import cert_manager
from magnum.db.sqlalchemy import api, models
from magnum.drivers.common import driver
from oslo_db.sqlalchemy import enginefacade

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import glance, kubernetes_api, magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.nova import ServerState
from k8s_containerized_driver.rendering.node import credentials
from k8s_containerized_driver.spec.quotas import Flavor

PROJECT, USER = "a" * 32, "b" * 32
DISTRO = "k8s-containerized"


@contextlib.contextmanager
def patched(world):
    _empty_the_database()
    heat = world.heat.client(world.network.heat_read, world.network.heat_write)
    patches = [
        mock.patch.multiple(
            clock, now=world.scheduler.utc, sleep=world.oversleep, every=world.scheduler.every
        ),
        mock.patch("uuid.uuid4", lambda: uuid.UUID(int=world.random.getrandbits(128), version=4)),
        mock.patch("heatclient.client.Client", lambda *_, **__: heat),
        mock.patch.object(magnum_api, "session", lambda _: mock.NonCallableMock()),
        mock.patch.multiple(Cloud, **_cloud_properties(world)),
        mock.patch.object(kubernetes_api.KubernetesApi, "__init__", _no_kubernetes),
        mock.patch.object(driver.Driver, "get_driver", lambda *_, **__: world.driver()),
        *_magnums_other_calls(),
        *_transactions(world),
        _templates_read_once(),
    ]
    with contextlib.ExitStack() as stack:
        for patch in patches:
            stack.enter_context(patch)
        yield


def rows(table):
    with _database().connect() as connection:
        return connection.execute(models.Base.metadata.tables[table].select()).fetchall()


def changes():
    """Return a number that rises with each change to the database."""
    return _database().pool.connection.dbapi_connection.total_changes


@functools.cache
def _database():
    """Return the engine of a database in memory. oslo.db starts only once in a process."""
    magnum_api.CONF.set_override("connection", "sqlite://", "database")
    try:
        engine = enginefacade.writer.get_engine()
    finally:
        magnum_api.CONF.clear_override("connection", "database")
    models.Base.metadata.create_all(engine)
    # Otherwise SQLAlchemy compiles every statement anew, and warns of that.
    models.JSONEncodedDict.cache_ok = models.JSONEncodedList.cache_ok = True
    return engine


def _empty_the_database():
    with _database().begin() as connection:
        for table in reversed(models.Base.metadata.sorted_tables):
            connection.execute(table.delete())


def _transactions(world):
    """Switch tasks before each transaction that writes. All tasks share one connection."""
    depth = 0

    def using(original, writes, context):
        nonlocal depth
        if writes and not depth:
            world.before_write()
        depth += 1
        try:
            with original(context) as session:
                yield session
        finally:
            depth -= 1
        if writes and not depth:
            world.after_write()

    for facade in (enginefacade.reader, enginefacade.writer):
        scope = contextlib.contextmanager(using)
        writes = facade is enginefacade.writer
        yield mock.patch.object(facade, "using", functools.partial(scope, facade.using, writes))


def _templates_read_once():
    """No template changes here, and reading them would take a sixth of the CPU time."""
    read, found = api.Connection.get_cluster_template_by_uuid, {}

    def cached(connection, context, template_uuid):
        if template_uuid not in found:
            found[template_uuid] = read(connection, context, template_uuid)
        return found[template_uuid]

    return mock.patch.object(api.Connection, "get_cluster_template_by_uuid", cached)


def _cloud_properties(world):
    def client(service, **calls):
        wrapped = {name: world.network.service(service, call) for name, call in calls.items()}
        return SimpleNamespace(**wrapped)

    def server_states(ids, prefix, all_projects=False):
        return {each: ServerState(True, "10.0.0.9") for each in ids if each in world.engine.servers}

    def always(value):
        return lambda *_, **__: value

    token = fixture.V3Token(project_id=PROJECT, user_id=USER, user_name="demo")
    for service in ("identity", "orchestration"):
        token.add_service(service).add_endpoint("public", f"http://127.0.0.1:9/{service}")
    login = access.AccessInfoV3("token", **token["token"])
    validate = world.network.service("identity", always(login))
    nothing = client("identity", list=always([]))
    image = glance.Image("image", "image", "active", "public", DISTRO, "")
    return {
        # Not functools.cached_property, whose lock before Python 3.12 all greenlets would share.
        "token": property(lambda cloud: vars(cloud).get("login") or _keep(cloud, validate())),
        "keystone": SimpleNamespace(application_credentials=nothing, role_assignments=nothing),
        "nova": client(
            "compute",
            server_states=server_states,
            ssh_keys=always(()),
            flavor=always(Flavor(2, 2048)),
            has_flavor=always(True),
            quotas=always({}),
        ),
        "neutron": client(
            "network",
            external_network_id=always("public"),
            subnet=always(None),
            ranges=always([]),
            ports_using=always([]),
            unbound_ports=always({}),
            quotas=always({}),
        ),
        "glance": client("image", bootable=always(image), is_active=always(True)),
        "cinder": client("volume", quotas=always({})),
        "octavia": client("load-balancer", quotas=always({})),
    }


def _keep(cloud, login):
    cloud.login = login
    return login


def _no_kubernetes(*_):
    raise kubernetes_api.Unreachable("The simulation has no Kubernetes.")


@functools.cache
def _certificate():
    made = credentials.example_authority("simulation")
    return SimpleNamespace(
        get_certificate=lambda: made.certificate, get_decrypted_private_key=lambda: made.key
    )


def _magnums_other_calls():
    """Leave out notifications, key generation, and the trustees of Magnum 20 to 22."""

    def nothing(*_, **__):
        return None

    def certificate(*_, **__):
        return _certificate()

    yield mock.patch.object(conductor_utils, "notify_about_cluster_operation", nothing)
    yield mock.patch.multiple(
        cert_manager,
        generate_certificates_to_cluster=nothing,
        delete_certificates_from_cluster=nothing,
        delete_client_files=nothing,
        get_cluster_ca_certificate=certificate,
        get_cluster_magnum_cert=certificate,
    )
    keystone = SimpleNamespace(trustee_domain_id="trustees")
    yield mock.patch.object(clients.OpenStackClients, "keystone", lambda _: keystone)
    if magnum_api.makes_trustees():
        trusts = importlib.import_module("magnum.conductor.handlers.common.trust_manager")
        yield mock.patch.multiple(
            trusts, create_trustee_and_trust=nothing, delete_trustee_and_trust=nothing
        )
