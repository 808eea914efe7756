"""Renders an example cluster stack without a cloud, for reading and for measuring its size."""

from __future__ import annotations

import datetime
import secrets
import uuid

from k8s_containerized_driver.rendering.node import cloud_config, credentials
from k8s_containerized_driver.rendering.node.definitions import (
    DEFAULT_OS_DISTRO,
    TemplateDefinition,
)
from k8s_containerized_driver.rendering.stacks import rollout
from k8s_containerized_driver.rendering.stacks.stack import Stack
from k8s_containerized_driver.spec import addons, cluster
from k8s_containerized_driver.spec.label_parsing import Parsed
from k8s_containerized_driver.spec.plan import Plan, Servers, Stage
from k8s_containerized_driver.spec.record import Record, Settings

SITE = cluster.Site(
    "https://keystone.example/v3",
    "https://heat.example/v1/{project_id}",
    magnum_url="https://magnum.example/v1",
    swift_url="https://swift.example/v1/AUTH_project",
)


def stack(
    parsed: Parsed,
    definition: TemplateDefinition,
    name: str = "example",
    masters: int = 1,
    workers: int = 1,
    site: cluster.Site = SITE,
    ssh_keys: tuple[str, ...] = (),
    looked_up: cluster.LookedUp | None = None,
) -> Stack:
    spec = cluster.ClusterSpec(
        uuid=str(uuid.UUID(int=0)),
        name=name,
        os_distro=DEFAULT_OS_DISTRO,
        labels=parsed.labels,
        network=cluster.Network("public", None, (), floating_ips=True),
        masters=cluster.Group("default-master", masters, "node", "m1.small"),
        workers=cluster.Group("default-worker", workers, "node", "m1.small"),
        site=site,
        ssh_keys=ssh_keys,
        warnings=parsed.warnings,
        load_balancer=bool(parsed.labels.octavia_enabled),
        looked_up=looked_up or cluster.LookedUp(),
    )
    authorities = credentials.Authorities(
        *(credentials.example_authority("example") for _ in "123")
    )
    now = datetime.datetime.now(datetime.timezone.utc)
    login = cloud_config.Login(uuid.uuid4().hex, secrets.token_urlsafe(64))
    logins = cloud_config.Logins(
        login if addons.need_credential(spec.labels) else None,
        login if spec.labels.auto_scaling_enabled else None,
        login if spec.labels.auto_healing_enabled else None,
        login if spec.labels.etcd_backup_url else None,
    )
    settings = Settings.of(0, "example", "node", {}, spec.labels)
    servers = Servers(range(workers), with_masters=True)
    record = Record.new(spec, settings, "masters", "workers")
    plan = Plan("", spec.prefix, spec, [Stage(servers=servers)], record)
    inputs = rollout.Inputs("example", now, authorities, definition, logins=logins)
    return rollout.render(plan, inputs)
