"""The devstack plugin, sourced as stack.sh does it, with devstack's helpers recorded."""

import hashlib
import os
import subprocess
from pathlib import Path

import fixtures
import yaml
from oslotest import base

from k8s_containerized_driver import cli, conf

CHECKOUT = Path(__file__).resolve().parents[2]
IMAGE = "debian-13-generic-amd64"
ALL = ("stack pre-install", "stack install", "stack post-config", "stack extra")
RECORD = """
record() { (IFS=$'\\t'; echo "$*" >>"$ROOT/calls"); [[ $* != ${FAILING-} ]]; }
"""
DEVSTACK = f"""
set -e
{RECORD}
for name in define_plugin plugin_requires echo_summary setup_develop iniset install_package \\
    openstack sudo stop_process wait_for_service warn is_ubuntu; do
    eval "$name() {{ record $name \\"\\$@\\"; }}"
done
run_process() {{ record run_process "$@" "$(tr '\\n' '|' <"${{2##* serve }}")"; }}
die() {{ echo "$2" >&2; exit 1; }}
is_package_installed() {{ [[ ${{INSTALLED-}} == "$1" ]]; }}
enable_service() {{ [[ $1 == "${{DISABLED-}}" ]] || SERVICES+=" $1"; }}
is_service_enabled() {{ [[ " $SERVICES " == *" $1 "* ]]; }}
trueorfalse() {{ echo "${{!2:-$1}}"; }}
get_python_exec_prefix() {{ echo "$ROOT/venv"; }}
export -n "${{!K8S_CONTAINERIZED_@}}"
source "$PLUGIN/settings"
for phase; do source "$PLUGIN/plugin.sh" $phase; done
record left "$IMAGE_URLS" "$MAGNUM_GUEST_IMAGE_URL" "$OS_CLOUD"
"""
DRIVER = f"""#!/bin/bash
{RECORD}
[[ $1 != check ]] || record as "$OS_USERNAME" "${{OS_CLOUD-}}"
[[ $2 != list ]] || echo registry.example/kubelet:v1.33.4
record driver "$@"
"""


class Plugin(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.root = Path(self.useFixture(fixtures.TempDir()).path)
        self.write("venv/k8s-containerized", DRIVER)
        self.write("venv/docker-registry", "")
        self.write("openrc", "export OS_USERNAME=$1")
        for architecture in ("amd64", "arm64"):
            server = f"release/v1.33.4/kubernetes-server-linux-{architecture}.tar.gz"
            self.write(server, "binaries")
            self.write(f"{server}.sha256", hashlib.sha256(b"binaries").hexdigest())

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def stack(self, *phases, status=0, **settings):
        self.write("calls", "")
        environment = {
            "PATH": f"{self.root}/venv:{os.environ['PATH']}",
            "PLUGIN": str(CHECKOUT / "devstack"),
            **dict.fromkeys(("ROOT", "TOP_DIR", "DATA_DIR"), str(self.root)),
            "DEVSTACK_PLUGINS": f",heat,magnum,{CHECKOUT.name}",
            "SERVICES": "magnum-api tempest",
            "HOST_IP": "192.0.2.1",
            "REGION_NAME": "RegionOne",
            "PUBLIC_NETWORK_NAME": "public",
            "IMAGE_URLS": "cirros.img",
            "OS_CLOUD": "devstack-admin",
            "MAGNUM_CONF": "magnum.conf",
            "HEAT_CONF": "heat.conf",
            "TEMPEST_CONFIG": "tempest.conf",
            "K8S_CONTAINERIZED_RELEASE_URL": (self.root / "release").as_uri(),
            **settings,
        }
        command = ["bash", "-c", DEVSTACK, "stack.sh", *phases]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(status, done.returncode, done.stderr)
        self.calls = [line.split("\t") for line in (self.root / "calls").read_text().splitlines()]
        return done.stderr

    def called(self, name):
        return [call[1:] for call in self.calls if call[0] == name]

    def settings_in(self, file):
        return {tuple(call[1:3]): call[3] for call in self.called("iniset") if call[0] == file}

    def test_it_installs_and_configures_the_driver(self):
        self.stack(*ALL, "stack test-config", K8S_CONTAINERIZED_KUBE_TAG="v1.33.4")
        self.assertEqual([[str(CHECKOUT)]], self.called("setup_develop"))
        magnum = self.settings_in("magnum.conf")
        known = {(group, option.name) for group, options in conf.list_opts() for option in options}
        self.assertEqual(set(), set(magnum) - known)
        self.assertEqual(
            {
                "region_name": "RegionOne",
                "default_kube_tag": "v1.33.4",
                "default_container_infra_prefix": "192.0.2.1:4000/k8s/",
                "insecure_registries": "192.0.2.1:4000",
            },
            {name: value for (_, name), value in magnum.items()},
        )
        trusts = {("DEFAULT", "reauthentication_auth_method"): "trusts"}
        self.assertEqual(trusts, self.settings_in("heat.conf"))
        self.assertEqual(IMAGE, self.settings_in("tempest.conf")["magnum", "image_id"])
        (marking,) = self.called("openstack")
        marks = {IMAGE, "os_distro=k8s-containerized", "magnum_driver=k8s_containerized_v1"}
        self.assertEqual(set(), marks - set(marking))

    def test_the_image_is_uploaded_once(self):
        self.stack("stack install", MAGNUM_GUEST_IMAGE_URL="other.qcow2")
        ((urls, magnums, _),) = self.called("left")
        self.assertEqual("other.qcow2", magnums)
        self.assertTrue(urls.endswith(f"/{IMAGE}.qcow2"), urls)
        self.stack("stack install", IMAGE_URLS=urls)
        self.assertEqual([urls, urls.split(",")[1]], self.called("left")[0][:2])

    def test_images_are_built_and_loaded_by_commands_that_the_driver_has(self):
        tarballs = f"{self.root}/a $(b) c"
        self.stack(*ALL, K8S_CONTAINERIZED_TARBALLS=tarballs)
        commands = self.called("driver")
        self.assertEqual(["list", "build", "save", "load"], [command[1] for command in commands])
        parsed = [cli._parser().parse_args(command) for command in commands]
        self.assertEqual([Path(tarballs)] * 3, [each.dir for each in parsed[1:]])
        self.assertEqual("127.0.0.1:4000/k8s/", parsed[3].to)

    def test_only_the_host_can_push(self):
        self.stack("stack extra", FAILING="sudo iptables -C*")
        configs = [yaml.safe_load(c[2].replace("|", "\n")) for c in self.called("run_process")]
        self.assertEqual(
            [("127.0.0.1:4000", False), ("192.0.2.1:4000", True)],
            [
                (c["http"]["addr"], c["storage"]["maintenance"]["readonly"]["enabled"])
                for c in configs
            ],
        )
        opened = self.called("sudo")[-1]
        self.assertEqual(["iptables", "-I"], opened[:2])
        self.stack("unstack", "clean")
        self.assertEqual([["k8s-registry"]], self.called("stop_process"))
        self.assertEqual([["iptables", "-D", *opened[2:]]], self.called("sudo"))
        self.assertFalse((self.root / "k8s-containerized").exists())

    def test_a_registry_that_the_host_had_is_left_running(self):
        self.stack("stack pre-install")
        self.assertEqual(
            [["systemctl", "disable", "--now", "docker-registry"]], self.called("sudo")
        )
        self.stack("stack pre-install", INSTALLED="docker-registry")
        self.assertEqual([], self.called("sudo"))

    def test_ready_tarballs_are_only_loaded(self):
        self.write("k8s-containerized/tarballs/etcd.tar", "")
        self.stack(*ALL, K8S_CONTAINERIZED_BUILD_IMAGES="False")
        self.assertEqual(["load"], [command[1] for command in self.called("driver")])

    def test_without_the_registry_nodes_pull_public_images(self):
        self.stack(*ALL, "unstack", DISABLED="k8s-registry")
        self.assertEqual([(conf.GROUP, "region_name")], list(self.settings_in("magnum.conf")))
        self.assertEqual([], self.called("driver") + self.called("sudo"))

    def test_a_host_without_magnum_is_left_alone(self):
        self.stack(*ALL, "stack test-config", SERVICES="n-cpu")
        self.assertEqual({"define_plugin", "plugin_requires", "left"}, {c[0] for c in self.calls})

    def test_stacking_ends_with_a_check_as_a_tenant(self):
        self.stack("stack test-config")
        files = ["--config-file", "magnum.conf", "--heat-config-file", "heat.conf"]
        self.assertEqual([["check", *files, "--image", IMAGE]], self.called("driver"))
        self.assertEqual([["demo", ""]], self.called("as"))
        self.assertEqual("devstack-admin", self.called("left")[0][2])

        failing = {"FAILING": "driver check*"}
        self.assertIn("check did not pass", self.stack("stack test-config", status=1, **failing))
        self.stack("stack test-config", K8S_CONTAINERIZED_STRICT_CHECK="False", **failing)
        self.assertEqual(1, len(self.called("warn")))

    def test_bad_settings_stop_it_before_anything_is_installed(self):
        for name, value, cause in (
            ("DEVSTACK_PLUGINS", f",magnum,{CHECKOUT.name},heat", "the plugin heat before"),
            ("DEVSTACK_PLUGINS", f",heat,magnum-ui,{CHECKOUT.name}", "the plugin magnum before"),
            ("K8S_CONTAINERIZED_IMAGE_URL", "debian.iso", "must end in .qcow2"),
            ("K8S_CONTAINERIZED_KUBE_TAG", "v1.34.3,a=b", "must be a release"),
            ("K8S_CONTAINERIZED_REGISTRY_PORT", "70000", "from 1024 to 65535"),
            ("K8S_CONTAINERIZED_BUILD_IMAGES", "False", "has no tarballs"),
            ("FAILING", "is_ubuntu", "needs Ubuntu or Debian"),
        ):
            self.assertIn(cause, self.stack(*ALL, status=1, **{name: value}))
            self.assertEqual([], self.called("install_package"))

    def test_a_bad_download_builds_nothing(self):
        for server in self.root.glob("release/*/*.tar.gz"):
            server.write_text("something else")
        self.assertIn("does not match its checksum", self.stack("stack extra", status=1))
        self.assertEqual(["list"], [command[1] for command in self.called("driver")])
        nowhere = {"K8S_CONTAINERIZED_RELEASE_URL": (self.root / "none").as_uri()}
        self.assertIn("Cannot download", self.stack("stack extra", status=1, **nowhere))
