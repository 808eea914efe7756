"""Specs and rendered stacks for the tests."""

import dataclasses
import datetime
import functools
import sys

import hypothesis
import yaml

from k8s_containerized_driver.rendering import archive
from k8s_containerized_driver.rendering.node import credentials, definitions
from k8s_containerized_driver.rendering.stacks import cluster_stack
from k8s_containerized_driver.spec import cluster, label_parsing

if sys.version_info >= (3, 11):
    from tomllib import loads as load_toml
else:
    from tomli import loads as load_toml  # noqa: F401

NOW = datetime.datetime(2026, 12, 1, tzinfo=datetime.timezone.utc)
DEFINITION = definitions.for_distro("k8s-containerized")


def seeded(examples):
    return hypothesis.settings(
        max_examples=examples, derandomize=True, database=None, deadline=None
    )


@functools.cache
def authorities():
    return credentials.Authorities(*(credentials.example_authority("test") for _ in range(3)))


def spec(labels=None, masters=1, workers=2, **changes):
    fields = {
        "uuid": "0123abcd-0000-4000-8000-000000000000",
        "name": "test",
        "os_distro": "k8s-containerized",
        "labels": label_parsing.parse(labels or {}).labels,
        "network": network(),
        "masters": cluster.Group("default-master", masters, "image", "big"),
        "workers": cluster.Group("default-worker", workers, "image", "small"),
        "site": site(),
    }
    return cluster.ClusterSpec(**fields | changes)


def network(**changes):
    return dataclasses.replace(cluster.Network("external", None, (), floating_ips=True), **changes)


def site(**changes):
    changes = {"magnum_url": "http://127.0.0.1:9/v1"} | changes
    return cluster.Site("http://127.0.0.1:9/v3", "http://127.0.0.1:9/v1/{project_id}", **changes)


def stack(*arguments, definition=DEFINITION, **changes):
    return cluster_stack.render(spec(*arguments, **changes), definition, authorities(), NOW)


def load(text):
    return yaml.load(text, yaml.CSafeLoader)


def unpack(packed):
    return {name.removeprefix("bootstrap/"): text for name, text in archive.unpack(packed).items()}
