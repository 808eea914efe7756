"""Records, members and rendered plans for the tests of operations."""

import dataclasses
import json

from k8s_containerized_driver.operations import create, create_nodegroup, resize
from k8s_containerized_driver.rendering.stacks import rollout
from k8s_containerized_driver.spec import cluster, label_parsing
from k8s_containerized_driver.spec.membership import Member
from k8s_containerized_driver.spec.record import Record, Settings
from tests.unit import samples

MASTERS, WORKERS, GPU = "masters-uuid", "workers-uuid", "abcd-gpu-uuid"


def record(labels=None, **changes):
    """Return the record of a new cluster. `changes` are those of samples.spec."""
    spec = samples.spec(labels, **changes)
    settings = Settings.of(0, "old", "image", label_parsing.tidy(labels or {}), spec.labels)
    return Record.new(spec, settings, MASTERS, WORKERS)


def group_plan(before, own=None, image="image", count=1):
    asked = cluster.Group("gpu", count, image, "large", uuid=GPU)
    return create_nodegroup.plan(before, asked, own or {}, samples.site())


def with_group(before, *arguments, **options):
    return before.with_groups(group_plan(before, *arguments, **options).record.groups[GPU])


def members(kind, count, **by_index):
    """Return running members. `down=[1]`, for example, sets that field on the member 1."""
    return [
        Member(
            index,
            f"test-0123abcd-{kind}-{index}",
            f"{kind}-id-{index}",
            **{field: index in indexes for field, indexes in by_index.items()},
        )
        for index in range(count)
    ]


def resize_plan(before, change, workers=None, masters=None, group=WORKERS, **seen):
    workers = members("node", before.groups[group].count) if workers is None else workers
    masters = members("master", before.masters.count) if masters is None else masters
    observed = resize.Observed(workers, masters, **seen)
    return resize.plan(before, group, change, observed, samples.site())


def rendered(plan, stack=None, revision=0, **more):
    """Return the request to Heat for the plan, as an update of `stack` if that is given."""
    inputs = rollout.Inputs("request", samples.NOW, samples.authorities(), **more)
    if stack:
        existing = rollout.Existing(template(stack), stack.files, revision)
        inputs = dataclasses.replace(inputs, existing=existing)
    return rollout.render(plan, inputs)


def created(labels=None, **changes):
    return rendered(create.plan(samples.spec(labels, **changes), record(labels, **changes), ""))


def template(stack):
    is_json = stack.template.startswith("{")
    return json.loads(stack.template) if is_json else samples.load(stack.template)
