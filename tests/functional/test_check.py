"""`k8s-containerized check`, on a sound lab and on one that is broken on purpose."""

import contextlib
import re

from k8s_containerized_driver.rendering.node import credentials
from lab import accounts, layout
from tests.functional import harness as h
from tests.functional import operator


def check(*arguments):
    done = h.attempt("k8s-containerized", "check", *arguments)
    assert done.stderr == "", done.stderr
    assert layout.PASSWORD not in done.stdout
    failures = {}
    for subject, text in re.findall(r"(?m)^FAIL  ([^:]+): (.*\n +Remedy: .*)", done.stdout):
        failures[subject] = failures.get(subject, "") + text
    assert done.returncode == bool(failures), done.stdout
    return failures, done.stdout


def no_admin_role():
    keystone = operator.keystone()
    role = keystone.roles.find(name="admin")
    grant = {
        "user": keystone.users.find(name=accounts.MAGNUM.user),
        "project": keystone.projects.find(name=accounts.MAGNUM.project),
    }
    keystone.roles.revoke(role, **grant)
    return operator.undone_by(keystone.roles.grant, role, **grant)


def no_stack_domain_admin():
    users = operator.keystone().users
    user = users.find(name=accounts.HEAT_DOMAIN_ADMIN)
    users.update(user, enabled=False)
    return operator.undone_by(users.update, user, enabled=True)


def system_ca_bundle():
    path = layout.RUN / "many-cas.pem"
    path.write_text("".join(credentials.example_authority("ca").certificate for _ in range(30)))
    return operator.option("magnum", "drivers", "openstack_ca_file", path)


def signal_url(url):
    return lambda: operator.endpoint("orchestration", url=url)


def magnum_option(*arguments):
    return lambda: operator.option("magnum", *arguments)


# Each is a way to break the lab, with the checks that must then fail and some of their words.
INDEPENDENT = (
    (no_admin_role, {"roles": "role add --user magnum", "Heat": "cannot read a tenant's stack"}),
    (signal_url("http://localhost:8004/v1/%(project_id)s"), {"signal URL": "is a loopback"}),
    (
        lambda: operator.option("heat", "DEFAULT", "reauthentication_auth_method", ""),
        {"token life": "reauthentication_auth_method = trusts"},
    ),
    (system_ca_bundle, {"user data": "Nova takes 65535"}),
    (
        lambda: operator.without_image_property("silent", "magnum_driver"),
        {"image": "--property magnum_driver=k8s_containerized_v1"},
    ),
    (
        magnum_option("k8s_containerized", "default_etcd_tag", "3.5.99"),
        {"registry": "etcd:3.5.99 is not there"},
    ),
)
OTHERS = (
    (
        lambda: operator.endpoint("network", ["internal"], url=f"{layout.STANDINS}/nothing"),
        {"catalog": "network lists no networks"},
    ),
    (
        magnum_option(
            "k8s_containerized", "default_container_infra_prefix", f"{layout.CLOUD_ADDRESS}:9"
        ),
        {"registry": "does not answer"},
    ),
    (no_stack_domain_admin, {"Heat": "stack_domain_admin"}),
    (signal_url(layout.HEAT), {"signal URL": "names no project"}),
    (signal_url(f"{layout.HEAT}/heat/v1/%(project_id)s"), {"signal URL": "answers 40"}),
    (magnum_option("k8s_containerized", "region_name", "Mars"), {"catalog": "region Mars"}),
    (magnum_option("keystone_auth", "password", "wrong"), {"service user": "[keystone_auth]"}),
    (magnum_option("k8s_containerized", "default_kube_tag", "1.2"), {"options": "kube_tag"}),
    (magnum_option("k8s_containerized", "insecure_registries", ""), {"registry": "TLS"}),
    (
        magnum_option("k8s_containerized", "cloud_init_distros", "ubuntu"),
        {"driver": "k8s_capi_helm_v1"},
    ),
)


class Check(h.LabTest):
    def assertFinds(self, *faults):
        expected = {}
        with contextlib.ExitStack() as broken:
            for break_it, findings in faults:
                broken.enter_context(break_it())
                expected |= findings
            failures, said = check()
        self.assertEqual(set(expected), set(failures), said)
        for subject, words in expected.items():
            self.assertIn(words, failures[subject])

    def test_1_six_faults_at_once_are_each_found(self):
        self.assertFinds(*INDEPENDENT)

    @h.slow
    def test_2_each_fault_is_found_alone(self):
        for fault in INDEPENDENT + OTHERS:
            self.assertFinds(fault)

    def test_9_the_sound_lab_passes_and_is_left_as_it_was(self):
        before = h.inventory()
        self.assertIn("Failures: 0. Warnings: 0.", check("--image=node")[1])
        h.eventually("the test stack to go", lambda: h.inventory() <= before, 30)
