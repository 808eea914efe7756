"""The lab's Heat and Magnum, with the settings that Kolla-Ansible gives them.

tests/packaging/test_kolla.py has the other driver that Kolla's images hold.
"""

from lab import layout
from tests.functional import harness as h
from tests.functional import operator
from tests.functional.test_check import check

# Kolla-Ansible names Keystone with no version, and a CA file that is empty by default.
LOGIN = {"auth_url": layout.KEYSTONE, "cafile": ""}
TOKEN_CHECK = LOGIN | {"www_authenticate_uri": layout.KEYSTONE, "interface": None}
CLIENT = {"region_name": layout.REGION, "endpoint_type": "internalURL", "ca_file": ""}
CLIENTS = ("heat", "octavia", "cinder", "barbican", "glance", "neutron", "nova")
HEAT = {
    "DEFAULT": {"reauthentication_auth_method": None, "server_keystone_endpoint_type": "public"},
    "keystone_authtoken": TOKEN_CHECK,
    "trustee": {"auth_url": layout.KEYSTONE},
    "clients": {"endpoint_type": "internalURL", "ca_file": "", "region_name": None},
    "clients_keystone": {"auth_uri": None},
}
MAGNUM = {
    "cinder": {"default_docker_volume_type": ""},
    "keystone_auth": LOGIN,
    "keystone_authtoken": TOKEN_CHECK,
    "trust": {"trustee_keystone_interface": "public", "cluster_user_trust": "False"},
    **{f"{name}_client": CLIENT for name in CLIENTS},
}


@h.slow
class KollaSettings(h.LabTest):
    def test_check_names_the_one_missing_setting_and_a_cluster_boots_without_it(self):
        both = ("public", "internal")
        heat_url = f"{layout.HEAT}/v1/%(tenant_id)s"
        self.enterContext(operator.endpoint("orchestration", both, url=heat_url))
        self.enterContext(operator.endpoint("identity", both, url=layout.KEYSTONE))
        self.enterContext(operator.settings("heat", HEAT, restart=True))
        self.enterContext(operator.settings("magnum", MAGNUM, restart=True))
        failures, said = check()
        self.assertEqual({"token life"}, set(failures), said)

        h.eventually("the check's stack to go", lambda: not h.heat("stacks")["stacks"], 30)
        before = h.inventory()
        cluster = self.create("kolla", "k8s")
        self.addCleanup(cluster.delete)
        cluster.expect("CREATE_COMPLETE")
        self.assertEqual(list(cluster.servers()), cluster.ready_nodes())
        cluster.delete()
        self.assertEqual(before, h.inventory())
