"""Horizon's requests, through Magnum's own API types and objects, to a cluster's stack."""

import re
import uuid
from unittest import mock

import wsme.rest.json
from magnum import objects
from magnum.api.controllers.v1 import cluster as cluster_api
from magnum.api.controllers.v1 import cluster_template as template_api

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.support import describe
from k8s_containerized_driver.rendering.stacks import cluster_stack
from k8s_containerized_driver.spec import label_parsing
from k8s_containerized_driver.spec.record import Settings
from tests.unit import horizon_forms, samples
from tests.unit.test_magnum import WithOptions

MASTERS_FLOATING_IP = "master_floating_ip_0"


def received(api_type, object_type, request, **more):
    """Return the object that Magnum's API makes of a request."""
    given = wsme.rest.json.fromjson(api_type, request).as_dict()
    empty = {name: None for name, field in object_type.fields.items() if field.nullable}
    known = {name: value for name, value in given.items() if name in object_type.fields}
    return object_type(None, **empty | known | more | {"uuid": str(uuid.uuid4())})


def template(**fields):
    request = horizon_forms.template_request(
        "node", "public", **{"network_driver": "flannel"} | fields
    )
    made = received(template_api.ClusterTemplate, objects.ClusterTemplate, request)
    made.cluster_distro, made.labels = "k8s-containerized", made.labels or {}
    return made


def spec_and_labels(parent, has_octavia=True, **fields):
    request = horizon_forms.cluster_request(parent.as_dict(), "mine", **fields)
    inherited = {"cluster_template": parent, "floating_ip_enabled": parent.floating_ip_enabled}
    cluster = received(cluster_api.Cluster, objects.Cluster, request, **inherited)
    group = objects.NodeGroup(
        None, name="a", role="worker", is_default=True, node_count=1, image_id="a", flavor_id="b"
    )
    site = samples.site()
    answers = {
        "glance.bootable": mock.Mock(id="image"),
        "neutron.external_network_id": "external",
        "neutron.subnet": None,
        "nova.ssh_keys": (),
        "octavia.providers": ["amphora"],
        "has_service": has_octavia,
        "keystone_url_for_nodes": site.keystone_url,
        "heat_url_for_nodes": site.heat_url,
    }
    cloud = mock.MagicMock(**{f"{name}.return_value": value for name, value in answers.items()})
    with mock.patch.multiple(objects.Cluster, default_ng_master=group, default_ng_worker=group):
        return describe.new_cluster(cloud, cluster, cluster.create_timeout)


def described(parent, **fields):
    return spec_and_labels(parent, **fields)[0]


def recorded(parent, **fields):
    spec, given = spec_and_labels(parent, **fields)
    return Settings.of(0, parent.uuid, "image", given, spec.labels)


def source_of_api_address(spec):
    stack = cluster_stack.render(spec, samples.DEFINITION, samples.authorities(), samples.NOW)
    addresses = samples.load(stack.template)["resources"]["addresses"]["properties"]["value"]
    return re.search(r"'get_attr': \['(\w+)'", str(addresses["API_ADDRESS"]))[1]


class ClusterForm(WithOptions):
    def test_the_default_form_gives_a_public_api_and_no_warning(self):
        spec = described(template(volume_driver=""))
        self.assertEqual(MASTERS_FLOATING_IP, source_of_api_address(spec))
        self.assertEqual(((), "nova"), (spec.warnings, spec.labels.availability_zone))

    def test_the_stack_does_not_record_the_hidden_field(self):
        # Later operations read this record, so an older cluster keeps its private address.
        settings = recorded(template())
        self.assertEqual("", settings.effective_labels["master_lb_floating_ip_enabled"])
        self.assertNotIn("master_lb_floating_ip_enabled", settings.labels)

    def test_a_load_balancer_is_as_public_as_the_form_shows(self):
        balanced, public = template(master_lb_enabled=True), {"master_lb_floating_ip_enabled": True}
        preset = template(master_lb_enabled=True, labels="master_lb_floating_ip_enabled=true")
        self.assertEqual("api_load_balancer", source_of_api_address(described(balanced)))
        for spec in (described(balanced, labels=public), described(preset)):
            self.assertEqual("api_floating_ip", source_of_api_address(spec))

    def test_a_load_balancer_that_is_not_made_leaves_the_api_public(self):
        for spec in (
            described(template(master_lb_enabled=True), has_octavia=False),
            described(template(master_lb_enabled=True, labels="octavia_enabled=false")),
        ):
            self.assertEqual(MASTERS_FLOATING_IP, source_of_api_address(spec))

    def test_a_template_or_an_operator_can_keep_the_api_private(self):
        for fields in (
            {"floating_ip_enabled": False},
            {"labels": "master_lb_floating_ip_enabled=false"},
        ):
            self.assertEqual("master_port_0", source_of_api_address(described(template(**fields))))
        self.set(group="k8s_containerized", default_master_lb_floating_ip_enabled="false")
        self.assertEqual("master_port_0", source_of_api_address(described(template())))

    def test_false_still_withholds_a_floating_ip_that_only_the_api_would_have(self):
        parent = template(floating_ip_enabled=False, labels="master_lb_floating_ip_enabled=true")
        self.assertEqual(MASTERS_FLOATING_IP, source_of_api_address(described(parent)))
        spec = described(parent, labels={"master_lb_floating_ip_enabled": False})
        self.assertFalse(spec.master_has_floating_ip(0))

    def test_allowed_cidrs_apply_and_replace_the_templates(self):
        parent = template(master_lb_enabled=True, labels="master_lb_allowed_cidrs=10.0.0.0/8")
        typed = {"api_master_lb_allowed_cidrs": "192.0.2.0/24, 198.51.100.7/32"}
        allowed = described(parent, labels=typed).labels.master_lb_allowed_cidrs
        self.assertEqual(["192.0.2.0/24", "198.51.100.7/32"], list(map(str, allowed)))
        stored = recorded(parent, labels=typed).labels
        self.assertEqual(allowed, label_parsing.parse(stored).labels.master_lb_allowed_cidrs)

    def test_the_autoscalers_numbers_arrive(self):
        typed = {"auto_scaling_enabled": True, "min_node_count": 1, "max_node_count": 4}
        found = described(template(), labels=typed).labels
        self.assertEqual(typed, {name: getattr(found, name) for name in typed})

    def test_a_ticked_box_for_auto_healing_is_warned_about_if_the_operator_allows_no_user(self):
        spec = described(template(), labels={"auto_healing_enabled": True})
        self.assertIn("autoscaler_domain", " ".join(spec.warnings))
        self.assertFalse(spec.labels.auto_healing_enabled)


class TemplateForm(WithOptions):
    def test_labels_may_be_spaced_as_the_placeholder_shows(self):
        typed = "kube_tag=v1.33.4, auto_scaling_enabled=false, availability_zone=a, etcd_tag=3.6.5"
        found = described(template(labels=typed), zone="b").labels
        self.assertEqual(("b", "3.6.5"), (found.availability_zone, found.etcd_tag))

    def test_the_preselected_calico_is_refused_with_the_remedy(self):
        refusal = self.assertRaises(Refused, described, template(network_driver="calico"))
        self.assertIn("only flannel, so choose that", str(refusal))
