"""Upgrading a cluster that has labels which the driver that made it ignored."""

from unittest import mock

from k8s_containerized_driver.clients.heat import StackState
from k8s_containerized_driver.operations import upgrade
from k8s_containerized_driver.operations.support import describe
from k8s_containerized_driver.spec import label_parsing, upgrade_rules
from tests.unit import samples
from tests.unit.test_magnum import WithOptions

VERSION = {"kube_tag": "v1.34.3"}
LOGIN = {"oidc_issuer_url": "https://issuer.example", "oidc_client_id": "k8s"}
OFF = {"oidc_enabled": "false"}


def template(labels):
    fields = {"insecure_registry": None, "cluster_distro": "k8s-containerized"}
    return mock.Mock(labels=VERSION | labels, **fields, **{"as_dict.return_value": {}})


def upgraded(own, old, new, masters=None):
    """Return the upgrade's target, and the labels that its nodes get."""
    own = VERSION | own
    group = mock.MagicMock(labels=masters or own, node_count=1, is_default=True)
    cluster = mock.Mock(labels=own, cluster_template=template(old), coe_version=None, nodegroups=[])
    cluster.configure_mock(name="a", uuid=samples.spec().uuid, create_timeout=60)
    cluster.default_ng_master = group
    parameters = samples.stack().parameters | {"format_version": "1"}
    main = StackState("id", "a", "CREATE", "COMPLETE", "", samples.NOW, 60, parameters)
    target = upgrade._of_cluster(cluster, main, template(new))
    with mock.patch.object(describe, "_site", return_value=samples.site()):
        labels = target.labels | target.overrides
        return target, describe.running_cluster(mock.Mock(), cluster, main, group, labels).labels


class OlderLabels(WithOptions):
    def test_a_near_miss_or_a_bad_value_stops_no_upgrade(self):
        for label in ({"oidc_enable": "true"}, {"oidc_enabled": "enabled"}):
            has = LOGIN | label
            for on_template in ({}, has):
                self.assertTrue(upgraded(has, on_template, on_template)[1].oidc_issuer_url)

    def test_a_login_that_runs_despite_false_stays_on_at_every_upgrade(self):
        for on_template in ({}, LOGIN | OFF):
            masters = None
            for _ in range(2):
                target, labels = upgraded(LOGIN | OFF, on_template, on_template, masters)
                self.assertTrue(labels.oidc_issuer_url)
                self.assertIn(upgrade_rules.OIDC_STAYS_ON, target.warnings)
                self.assertEqual(VERSION | LOGIN | OFF, target.labels)
                masters = upgrade_rules.masters_labels(target.labels, labels)

    def test_so_does_a_login_from_the_operators_defaults(self):
        self.set(group="k8s_containerized", **{f"default_{n}": text for n, text in LOGIN.items()})
        self.assertTrue(upgraded(OFF, {}, {})[1].oidc_issuer_url)

    def test_a_template_that_asks_turns_it_off(self):
        for old, new in (({}, OFF), (LOGIN | OFF, OFF)):
            target, labels = upgraded(LOGIN | OFF, old, new)
            self.assertEqual((None, ()), (labels.oidc_issuer_url, target.warnings))

    def test_a_login_that_is_off_stays_off(self):
        has = VERSION | LOGIN | OFF
        masters = upgrade_rules.masters_labels(has, label_parsing.parse(has).labels)
        self.assertIsNone(upgraded(has, has, has, masters)[1].oidc_issuer_url)
        self.assertIsNone(upgraded(OFF, OFF, has)[1].oidc_issuer_url)
