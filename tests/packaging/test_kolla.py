"""The driver beside magnum-cluster-api with no kubeconfig, as in Kolla's images.

A virtualenv stands for the container. test_containers has the engine's part of the installer.
"""

import re
import shutil
import socket
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path

from oslotest import base

from lab import layout
from lab.build.driver import SHIPPED_FILES, SHIPPED_TREES
from tests.functional import harness as h
from tests.packaging.test_install import UV

# magnum-cluster-api imports novaclient and pkg_resources without requiring them. Kolla's
# openstack-base installs python-novaclient and setuptools.
BASE = ("pip", "python-novaclient", "setuptools<81")
IMAGE = (*BASE, "magnum==23.0.0", "magnum-cluster-api==0.38.2")
# Of Kolla-Ansible's magnum.conf, from 2025.1 on, the settings that bear on a driver.
KOLLA_ANSIBLE = """
[cinder]
default_docker_volume_type =
[nova_client]
region_name = RegionOne
endpoint_type = internalURL
ca_file =
[keystone_auth]
auth_type = password
auth_url = http://{nobody}
username = magnum
password = unused
project_name = service
user_domain_name = Default
project_domain_name = Default
cafile =
[trust]
trustee_domain_name = magnum
cluster_user_trust = False
[drivers]
disabled_drivers = {disabled}
"""
DISABLED = [f"k8s_cluster_api_{os}" for os in ("flatcar", "rockylinux", "ubuntu", "ubuntu_focal")]
# How Magnum's API begins a cluster's create.
CHOOSE_A_DRIVER = """
import magnum.conf
from magnum.drivers.common.driver import Driver
magnum.conf.CONF([], project="magnum")
print(type(Driver.get_driver("vm", "k8s-containerized", "kubernetes")).__module__)
"""
SETTING = r"disabled_drivers = [\w,]+"


class FreshKolla(base.BaseTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if Path("/var/run/secrets/kubernetes.io/serviceaccount").exists():
            raise unittest.SkipTest("magnum-cluster-api would use this pod's own cluster.")
        cls.home = Path(tempfile.mkdtemp(dir=layout.HOME))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        # A port that refuses connections stands for Keystone and the registry.
        closed = socket.socket()
        cls.addClassCleanup(closed.close)
        closed.bind(("127.0.0.1", 0))
        cls.nobody = f"127.0.0.1:{closed.getsockname()[1]}"

        cls.venv = cls.home / "venv"
        h.run(*UV, "venv", "--python", sys.executable, cls.venv)
        requirements = ("--requirement", layout.CHECKOUT / "requirements.txt")
        h.run(*UV, "pip", "install", "--python", cls.venv, *IMAGE, *requirements)
        with tarfile.open(cls.home / "sources.tar", "w") as archive:
            for name in (*SHIPPED_TREES, *SHIPPED_FILES, "README.rst", "LICENSE"):
                archive.add(layout.CHECKOUT / name, f"checkout/{name}")
        from_the_tar = ("sh", "-c", 'exec "$@" <sources.tar', "-")
        cls.in_container(*from_the_tar, *cls.installer("prepare", "first"), call=h.run)
        cls.in_container(*cls.installer("switch", "first"), call=h.run)

    @classmethod
    def installer(cls, *arguments):
        return ("python3", "-I", layout.CHECKOUT / "kolla/inside.py", *arguments)

    @classmethod
    def in_container(cls, *command, call=h.attempt):
        environment = {
            "PATH": f"{cls.venv}/bin:{cls.venv}/k8s-containerized/first/driver/bin:/usr/bin:/bin",
            "HOME": str(cls.home),
            "PBR_VERSION": "1.0.0",
            "PIP_NO_INDEX": "1",
        }
        return call(*command, env=environment, cwd=cls.home)

    def configure(self, override=""):
        """Kolla-Ansible merges an override into its own file, where each value replaces its own."""
        text = KOLLA_ANSIBLE.format(nobody=self.nobody, disabled=",".join(DISABLED))
        (self.home / "magnum.conf").write_text(re.sub(SETTING, override or r"\g<0>", text))

    def check(self):
        labels = f"--labels=container_infra_prefix={self.nobody}/"
        done = self.in_container("k8s-containerized", "check", labels)
        self.assertEqual("", done.stderr)
        return done.stdout

    def test_check_and_the_installer_name_the_cause_and_a_remedy_that_works(self):
        self.configure()
        self.assertIn("PyKubeError", self.in_container("python3", "-c", CHOOSE_A_DRIVER).stderr)
        refused, checked = (
            self.in_container(*self.installer("check", "first", "before")),
            self.check(),
        )
        self.assertEqual(1, refused.returncode)
        self.assertRegex(checked, r"\AFAIL  driver: ")
        manual = (layout.CHECKOUT / "docs/kolla.rst").read_text()
        (remedy,) = re.findall(SETTING, manual)
        for said in (refused.stderr, checked):
            self.assertRegex(said, r"k8s_cluster_api_debian \(.*\.kube/config not found")
            self.assertEqual([remedy], re.findall(SETTING, said))
            self.assertNotIn("Traceback", said)

        self.configure(remedy)
        chosen = self.in_container("python3", "-c", CHOOSE_A_DRIVER, call=h.run)
        self.assertEqual("k8s_containerized_driver.driver", chosen)
        said = self.in_container(*self.installer("check", "first", "after"), call=h.run)
        self.assertEqual("Magnum 23.0.0 loads the driver 1.0.0", said)
        self.assertRegex(self.check(), r"\Aok    driver: .*\nok    options: .*\nok    user data: ")
