"""`images` without a registry. tests/packaging/test_images.py has the real skopeo."""

import contextlib
import io
import json
import os
import re
import string
import struct
import subprocess
import tarfile
from pathlib import Path

import fixtures
from oslotest import base

from k8s_containerized_driver import cli
from k8s_containerized_driver.cli.imaging import bases, recipes, tarballs
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.spec import images, label_parsing, releases

PREPARE = Path(__file__).resolve().parents[2] / "tools/prepare-host-image"
TAG = releases.DEFAULT_TAG
ONE, TWO = "sha256:" + "a" * 64, "sha256:" + "b" * 64
# It gets as far as a first file, as if the disk had filled.
FAILING_SKOPEO = """#!/bin/sh
for last; do :; done
case $* in
    *--help) echo --preserve-digests ;;
    inspect*) echo '{"schemaVersion": 2}' ;;
    *) : >"${last#dir:}/version"; echo 'level=fatal msg="no space left"' >&2; exit 1 ;;
esac
"""


def main(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = cli.main(["images", *map(str, arguments)])
    return status, out.getvalue(), err.getvalue()


def program(version=TAG, machine=62, loader=b""):
    """As much of an ELF file as is read."""
    header = b"\x7fELF\x02\x01" + struct.pack("<12xH12xQ14xHH6x", machine, 64, 56, 1)
    segment = struct.pack("<I4xQ16xQ16x", 3 if loader else 1, 120, len(loader))
    return header + segment + loader + b"\0since v1.2.3, " + version.encode() + b"\0"


def write_programs(directory, **options):
    directory.mkdir(parents=True, exist_ok=True)
    for recipe in recipes.RECIPES.values():
        for name in recipe.programs:
            (directory / name).write_bytes(program(**options) + name.encode())
    return directory


class Pins(base.BaseTestCase):
    def references(self, **labels):
        return images.references(label_parsing.parse(labels).labels)

    def test_a_pin_survives_a_prefix_however_it_is_written(self):
        for labels in (
            {"pause_tag": f"9@{ONE}"},
            {"pause_tag": f"9@{ONE.upper()}"},
            {"pause_tag": "9", "image_digests": f"Pause:9@{ONE}"},
            {"pause_tag": f"9@{ONE}", "image_digests": f"other.example:5000/a/pause:9@{ONE}"},
            {"pause_tag": "9", "image_digests": f"pause:8@{TWO}\npause:9@{ONE}, pause:9@{ONE}"},
        ):
            found = self.references(container_infra_prefix="reg.example/k8s", **labels)
            self.assertEqual(f"reg.example/k8s/pause:9@{ONE}", found["pause"])
            self.assertEqual(f"reg.example/k8s/kubelet:{TAG}", found["kubelet"])

    def test_a_pin_that_would_not_hold_is_refused(self):
        for labels, cause in (
            ({"kube_tag": f"{TAG}@{ONE}"}, "image_digests"),
            ({"pause_tag": "9@sha256:abc"}, "TAG@sha256:DIGEST"),
            ({"image_digests": f"pause@{ONE}"}, "NAME:TAG@"),
            ({"image_digests": "pause:9"}, "NAME:TAG@"),
            ({"image_digests": f"paws:9@{ONE}"}, "names paws"),
            ({"image_digests": f"pause:9@{ONE},pause:9@{TWO}"}, "two digests"),
            ({"pause_tag": f"9@{ONE}", "image_digests": f"pause:9@{TWO}"}, "another"),
            ({"pause_tag": "10", "image_digests": f"pause:9@{ONE}"}, "Add pause:10@"),
        ):
            self.assertIn(cause, str(self.assertRaises(Refused, self.references, **labels)))


class Commands(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.home = Path(self.useFixture(fixtures.TempDir()).path)
        self.out, self.skopeo = self.home / "out", self.home / "skopeo"
        self.skopeo.write_text(FAILING_SKOPEO)
        self.skopeo.chmod(0o755)
        self.useFixture(fixtures.EnvironmentVariable("PATH", str(self.home)))

    def assertRefused(self, cause, *arguments):
        status, out, err = main(*arguments)
        self.assertEqual((2, "", 1), (status, out, err.count("\n")), err)
        self.assertIn(cause, err)
        self.assertNotIn("hunter2", err)
        self.assertFalse(self.out.exists())

    def building(self, binaries, *more):
        options = ("--base=scratch", "--only=kube-scheduler", "--dir", self.out)
        return ("build", "--binaries", binaries, *options, *more)

    def test_list_is_what_rendering_pulls(self):
        for prefix in ("", "reg.example:5000/k8s", " Reg.Example:5000/k8s/"):
            labels = label_parsing.parse({"container_infra_prefix": prefix}).labels
            status, out, _ = main("list", f"--labels=container_infra_prefix={prefix}")
            self.assertEqual((0, [*images.references(labels).values()]), (status, out.split()))
        listed = main("list", "--only= Kubelet,pause,", "--skip=pause")[1]
        self.assertEqual(f"ghcr.io/siderolabs/kubelet:{TAG}\n", listed)

    def test_bad_input_is_one_line_and_changes_nothing(self):
        save, to = ("save", "--dir", self.out), "--to=a.example"
        for cause, *arguments in (
            ("--to PREFIX", "mirror"),
            ("differ", "mirror", to, "--labels=container_infra_prefix=b.example"),
            ("--to is not valid", "mirror", "--to=me:hunter2@a.example"),
            ("--from is not valid", *save, "--from="),
            ("--insecure-registry", *save, "--insecure-registry=me:hunter2@a.example"),
            ("not one of the images", *save, "--only=kubelte"),
            ("no image", *save, "--only=pause", "--skip=pause"),
            ("--skip kube-apiserver,", *save, f"--labels=kube_tag={TAG}-site.1"),
            ("Cannot read --authfile", *save, "--authfile", self.out),
            ("not JSON", *save, "--authfile", self.skopeo),
            ("no certificate", *save, "--ca-file", self.skopeo),
            ("Cannot write", "save", "--dir", self.skopeo / "x"),
            ("no tarballs", "load", to, "--dir", self.out),
            ("Give --binaries", "build", "--dir", self.out),
            ("--base takes", *self.building(self.home, "--base=me:hunter2@a.example/b")),
            ("NAME=IMAGE", *self.building(self.home, "--base=etcd=debian")),
            ("no kube-scheduler", *self.building(self.home)),
            ("neither a directory", *self.building(self.skopeo)),
            ("Cannot read", *self.building(self.home / "absent")),
        ):
            self.assertRefused(cause, *arguments)

    def test_an_old_or_missing_skopeo_is_refused(self):
        self.skopeo.write_text("#!/bin/sh\n")
        self.assertRefused("cannot preserve digests", "save", "--dir", self.out)
        self.skopeo.unlink()
        self.assertRefused("not on the PATH", "list", "--digests")

    def test_a_failed_save_names_each_image_and_leaves_no_file(self):
        status, out, err = main("save", "--only=pause,etcd", "--dir", self.out)
        self.assertEqual((1, "", []), (status, out, list(self.out.iterdir())))
        self.assertEqual(["etcd", "pause"], re.findall(r": (\w+):\S+: .*: no space left\.", err))

    def test_the_same_binaries_give_the_same_tarball(self):
        release = self.home / "release"
        binaries = write_programs(release / "kubernetes/server/bin")
        with tarfile.open(self.home / "server.tar.gz", "w:gz") as tar:
            tar.add(release, ".")
        (self.home / "links").mkdir()
        (self.home / "links/kube-scheduler").symlink_to(binaries / "kube-scheduler")
        results = set()
        for source in (binaries, release, self.home / "server.tar.gz", self.home / "links"):
            os.utime(binaries / "kube-scheduler", (len(str(source)),) * 2)
            secret = f"--labels=kubescheduler_options=--from {len(str(source))}"
            self.assertEqual(0, main(*self.building(source, secret))[0])
            results.add((self.out / f"kube-scheduler_{TAG}.tar").read_bytes())
        self.assertEqual(1, len(results))

    def test_the_wrong_binaries_are_refused(self):
        for cause, content in (
            (f"is v1.33.0, but kube_tag is {TAG}", program("v1.33.0")),
            (f"is {TAG}0,", program(f"{TAG}0")),
            ("not a whole Linux program", b"#!/bin/sh\n"),
            ("not a whole Linux program", program(loader=b"/lib/ld.so")[:125]),
        ):
            (self.home / "kube-scheduler").write_bytes(content)
            self.assertRefused(cause, *self.building(self.home))

    def test_a_suffix_needs_no_registry_and_no_version_is_a_warning(self):
        suffixed = self.building(write_programs(self.home), f"--labels=kube_tag={TAG}-site.1")
        self.assertEqual((0, ""), main(*suffixed)[::2])
        write_programs(self.home, version="")
        status, _, err = main(*suffixed)
        self.assertEqual((0, True), (status, "shows no version" in err))

    def test_an_image_that_could_not_run_is_not_built(self):
        write_programs(self.home)
        (self.home / "kube-apiserver").write_bytes(program(loader=b"/lib/ld.so\0"))
        status, _, err = main("build", "--binaries", self.home, "--base=scratch", "--dir", self.out)
        self.assertEqual(1, status)
        self.assertEqual(["ld.so", "iptables", "nsenter"], re.findall(r"it needs ([\w.]+)", err))
        self.assertEqual(2, len(list(self.out.iterdir())))

    def test_a_damaged_tarball_is_noticed(self):
        main(*self.building(write_programs(self.home)))
        (tarball,) = self.out.iterdir()
        whole = tarball.read_bytes()
        with tarfile.open(tarball) as tar:
            last = tar.getmembers()[-1].offset
        flipped, renamed = whole.replace(b"\x7fELF", b"\x7fELG"), io.BytesIO()
        with tarfile.open(fileobj=renamed, mode="w") as tar:
            tar.addfile(tarfile.TarInfo("../version"))
        for content in (b"", whole[:2000], whole[:last], flipped, renamed.getvalue()):
            tarball.write_bytes(content)
            error = self.assertRaises(DriverError, tarballs.read, tarball, self.out)
            self.assertIn("is damaged", str(error))
        self.assertFalse((self.home / "version").exists())


class Recipes(base.BaseTestCase):
    def test_each_but_the_sidecar_is_an_image_that_clusters_pull(self):
        listed = images.references(label_parsing.parse({}).labels)
        self.assertEqual({images.SERVICE_PROXY}, set(recipes.RECIPES) - set(listed))

    def test_a_named_base_wins_and_one_for_all_skips_those_with_none(self):
        chosen = bases.choose([f"Kubelet=reg.example:5000/a/b:1@{ONE}", " debian:13"], "haproxy:3")
        self.assertEqual("docker.io/library/haproxy:3", str(chosen[images.SERVICE_PROXY]))
        self.assertEqual(f"reg.example:5000/a/b@{ONE}", str(chosen["kubelet"]))
        self.assertEqual("docker.io/library/debian:13", str(chosen["kube-proxy"]))
        self.assertIsNone(chosen[images.CNI_PLUGINS])

    def test_exports_need_only_the_nodes_name_and_address_and_hold_no_key(self):
        values = dict.fromkeys(re.findall(r"([A-Z_]+):", assets.fragment("lib/template-values.jq")))
        values |= {"NODE_NAME": "node", "NODE_IP": "192.0.2.1"}
        settable = set()
        for recipe in (
            each for each in recipes.RECIPES.values() if each.source == recipes.KUBERNETES
        ):
            files = dict(recipe.content({recipe.name: Path("program")}))
            self.assertEqual(Path("program"), files.pop(f"/usr/local/bin/{recipe.name}"))
            defaults = json.loads(files["/exports/manifest.json"])["defaultValues"]
            settable |= set(defaults)
            filled = {n: string.Template(t).substitute(defaults | values) for n, t in files.items()}
            config = json.loads(filled["/exports/config.json.template"])
            self.assertIn(recipe.entrypoint, " ".join(config["process"]["args"][:3]))
            self.assertEqual(
                [], [name for name in files if name.endswith((".crt", ".key", ".pem"))]
            )
        self.assertEqual(
            {"API_SERVER", "CLUSTER_NAME", "DNS_ADDRESS", "ETCD_SERVERS", "POD_RANGE"}
            | {"PROVIDER_ID", "RESOLV_CONF", "SERVICE_RANGE"},
            settable,
        )

    def test_the_cni_image_has_the_plugins_that_a_node_takes(self):
        step = assets.fragment("steps/install-cni-plugins.sh")
        taken = re.search(r"PLUGINS=\((.*)\)", step)[1].split()
        self.assertEqual(sorted(taken), sorted(recipes.RECIPES[images.CNI_PLUGINS].programs))


class HostImage(base.BaseTestCase):
    def test_it_installs_what_a_node_would(self):
        step = assets.fragment("steps/install-packages.sh")
        at_boot = re.search(r"for command in (.*); do", step)[1].split()
        at_boot += re.findall(r"missing\+=\(([\w-]+)\)", step)
        prepared = re.search(r"PACKAGES='(.*)'", PREPARE.read_text())[1].split()
        self.assertEqual(sorted(at_boot), sorted(prepared))

    def test_a_directory_that_is_no_image_is_refused(self):
        empty = self.useFixture(fixtures.TempDir()).path
        done = subprocess.run([PREPARE, empty], capture_output=True, text=True, check=False)
        self.assertEqual((2, []), (done.returncode, os.listdir(empty)))
        self.assertIn("no apt-get", done.stderr)
