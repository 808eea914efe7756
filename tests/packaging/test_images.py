"""`images` with the real skopeo, between real registries on loopback."""

import base64
import gzip
import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import tarfile
import tempfile
import unittest
import uuid
from pathlib import Path

import bcrypt
import requests
from oslotest import base

from k8s_containerized_driver.spec import images, label_parsing
from lab.build import debian
from tests.functional import harness as h
from tests.unit.test_images import TAG, main, write_programs

DOCKER = "application/vnd.docker"
LIST = f"{DOCKER}.distribution.manifest.list.v2+json"
MANIFEST = f"{DOCKER}.distribution.manifest.v2+json"
OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
EVERY = {image.name: image.tag for image in images.every(label_parsing.parse({}).labels)}
PASSWORD = "not-for-output"


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Registry:
    def __init__(self, directory, http=None, **more):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.host = f"127.0.0.1:{self.port}"
        self.session = requests.Session()
        self.session.trust_env = False
        storage = {"filesystem": {"rootdirectory": str(directory / str(self.port))}}
        settings = {
            "version": "0.1",
            "storage": storage,
            "http": {"addr": self.host} | (http or {}),
        }
        config = directory / f"{self.port}.json"
        config.write_text(json.dumps(settings | more))
        # With its own tree's libc, which may be newer than this machine's.
        loader = next(debian.PROGRAMS_TREE.glob("usr/lib/*/ld-linux*"))
        program = debian.PROGRAMS_TREE / "usr/bin/docker-registry"
        self.process = subprocess.Popen(
            [loader, "--library-path", loader.parent, program, "serve", config],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def is_up(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    def get(self, name, path):
        accept = {"Accept": ",".join((LIST, MANIFEST, OCI_MANIFEST))}
        answer = self.session.get(f"http://{self.host}/v2/{name}/{path}", headers=accept)
        answer.raise_for_status()
        return answer.content

    def publish(self, name, tag, architectures):
        """Docker's kind of image: a list if there are several, and only arm64's is compressed."""
        entries = []
        for architecture in architectures:
            tar = io.BytesIO()
            with tarfile.open(fileobj=tar, mode="w") as layer:
                for program in ("sh", "nsenter", "readlink", "iptables", "iptables-restore", name):
                    member = tarfile.TarInfo(f"bin/{program}")
                    member.mode = 0o755
                    layer.addfile(member)
            data, kind = tar.getvalue(), f"{DOCKER}.image.rootfs.diff.tar"
            platform = {"os": "linux", "architecture": architecture}
            config = platform | {"rootfs": {"type": "layers", "diff_ids": [digest(data)]}}
            if architecture == "arm64":
                data, kind = gzip.compress(data), f"{kind}.gzip"
            config_type = f"{DOCKER}.container.image.v1+json"
            parts = {
                "config": self._blob(name, json.dumps(config).encode(), config_type),
                "layers": [self._blob(name, data, kind)],
            }
            entries.append(self._manifest(name, tag, MANIFEST, parts) | {"platform": platform})
        if len(entries) > 1:
            return self._manifest(name, tag, LIST, {"manifests": entries})["digest"]
        return entries[0]["digest"]

    def _blob(self, name, data, kind):
        upload = self.session.post(f"http://{self.host}/v2/{name}/blobs/uploads/")
        place = upload.headers["Location"]
        self.session.put(place, data, params={"digest": digest(data)}).raise_for_status()
        return {"mediaType": kind, "digest": digest(data), "size": len(data)}

    def _manifest(self, name, tag, kind, parts):
        data = json.dumps({"schemaVersion": 2, "mediaType": kind, **parts}, indent=3).encode()
        url = f"http://{self.host}/v2/{name}/manifests/{tag}"
        self.session.put(url, data, headers={"Content-Type": kind}).raise_for_status()
        return {"mediaType": kind, "digest": digest(data), "size": len(data)}


class Images(base.BaseTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if os.geteuid() or not shutil.which("skopeo"):
            reason = "These tests need root and skopeo: run them with tools/test."
            raise AssertionError(reason) if os.environ.get("CI") else unittest.SkipTest(reason)
        debian.build_programs_tree()
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.source, cls.target = cls.start(), cls.start()
        cls.digests = {
            name: cls.source.publish(name, tag, ["amd64", "arm64"][: 1 + (name == "pause")])
            for name, tag in EVERY.items()
        }

    @classmethod
    def start(cls, **settings):
        registry = Registry(cls.scratch, **settings)
        cls.addClassCleanup(registry.stop)
        h.eventually("the registry to listen", registry.is_up, 20)
        return registry

    def setUp(self):
        super().setUp()
        self.path = uuid.uuid4().hex
        self.out, self.prefix = self.scratch / self.path, f"{self.target.host}/{self.path}"
        self.FROM, self.TO = f"--from={self.source.host}", f"--to={self.prefix}"

    def images(self, *arguments, status=0):
        insecure = f"--insecure-registry={self.source.host},{self.target.host}"
        found, out, err = main(*arguments, insecure)
        self.assertEqual(status, found, out + err)
        return out + err

    def manifest(self, name, reference=None):
        return self.target.get(f"{self.path}/{name}", f"manifests/{reference or EVERY[name]}")

    def assertArrived(self, *names):
        for name in names:
            self.assertEqual(self.digests[name], digest(self.manifest(name)))
        for entry in json.loads(self.manifest("pause"))["manifests"]:
            (layer,) = json.loads(self.manifest("pause", entry["digest"]))["layers"]
            self.target.get(f"{self.path}/pause", f"blobs/{layer['digest']}")

    def test_mirror_fills_what_the_label_pulls_and_the_digests_pin_it(self):
        label = f"--labels=container_infra_prefix={self.prefix}/"
        said = self.images("mirror", self.FROM, label)
        self.assertIn(f"default_container_infra_prefix = {self.prefix}/\n", said)
        self.assertArrived(*EVERY)
        pins = self.images("list", "--digests", label)
        expected = [f"{self.prefix}/{n}:{tag}@{self.digests[n]}" for n, tag in EVERY.items()]
        self.assertEqual(expected, pins.split())
        self.assertEqual(pins, self.images("list", label, f"--labels=image_digests={pins}"))
        self.assertIn("already there", self.images("mirror", self.FROM, self.TO, "--only=pause"))

    def test_digests_survive_tarballs_and_a_second_save_mends_one(self):
        options = ("--only=pause,etcd", "--dir", self.out)
        self.images("save", self.FROM, *options)
        tarball = self.out / f"etcd_{EVERY['etcd']}.tar"
        os.truncate(tarball, 2000)
        self.assertIn(f"{tarball} is damaged", self.images("load", self.TO, *options, status=1))
        self.assertArrived("pause")
        said = self.images("save", self.FROM, *options)
        self.assertRegex(said, "etcd.*saved.*\n.*pause.*already there")
        self.images("load", self.TO, *options)
        self.assertArrived("etcd")

    def test_a_pin_is_copied_after_its_tag_has_moved(self):
        pinned = self.source.publish("pause", "moving", ["amd64", "arm64"])
        self.source.publish("pause", "moving", ["amd64"])
        pin, plain = f"--labels=pause_tag=moving@{pinned}", "--labels=pause_tag=moving"
        self.images("save", self.FROM, plain, "--only=pause", "--dir", self.out)
        said = self.images("load", self.TO, pin, "--only=pause", "--dir", self.out, status=1)
        self.assertIn(f"pinned to {pinned}", said)
        self.images("mirror", self.FROM, self.TO, pin, "--only=pause")
        self.assertEqual(pinned, digest(self.manifest("pause", "moving")))

    def test_a_missing_image_is_named_and_the_others_are_copied(self):
        options = ("--only=etcd,pause", "--labels=etcd_tag=absent")
        said = self.images("mirror", self.FROM, self.TO, *options, status=1)
        self.assertRegex(said, "etcd:absent: .*manifest unknown")
        self.assertNotIn("Set the label", said)
        self.assertArrived("pause")

    def test_a_registry_with_a_private_ca_and_a_login(self):
        crt, key, users, auth = (self.scratch / name for name in ("ca", "key", "users", "auth"))
        request = ("req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=registry")
        name = ("-addext", "subjectAltName=IP:127.0.0.1")
        h.run("openssl", *request, *name, "-keyout", key, "-out", crt)
        users.write_bytes(b"me:" + bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)))
        private = self.start(
            http={"tls": {"certificate": str(crt), "key": str(key)}},
            auth={"htpasswd": {"realm": "test", "path": str(users)}},
        )
        login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
        auth.write_text(json.dumps({"auths": {private.host: {"auth": login}}}))
        mirror = ("mirror", self.FROM, f"--to={private.host}", "--only=pause")
        self.assertIn("--ca-file", self.images(*mirror, status=1))
        self.assertIn("--authfile", self.images(*mirror, "--ca-file", crt, status=1))
        said = self.images(*mirror, "--ca-file", crt, "--authfile", auth)
        back = ("mirror", f"--from={private.host}", self.TO, "--only=pause", "--authfile", auth)
        said += self.images(*back, "--insecure-registry", private.host)
        self.assertNotIn(PASSWORD, said)
        self.assertArrived("pause")

    def build(self, base_name, status=0):
        binaries = write_programs(self.scratch / "arm64", machine=183)
        base_image = f"--base={self.source.host}/{base_name}:{EVERY[base_name]}"
        sources = ("--binaries", binaries, "--cni-plugins", binaries)
        only = f"--only=kubelet,{images.CNI_PLUGINS}"
        return self.images("build", *sources, base_image, only, "--dir", self.out, status=status)

    def test_a_built_image_is_its_base_and_one_more_layer(self):
        self.assertIn("is for amd64, the binary for arm64", self.build("etcd", status=1))
        said = self.build("pause")
        self.images("load", self.TO, f"--only=kubelet,{images.CNI_PLUGINS}", "--dir", self.out)
        self.assertIn(f"kubelet:{TAG}: built {digest(self.manifest('kubelet'))}", said)
        manifest = json.loads(self.manifest("kubelet"))
        config, under, top = (
            self.target.get(f"{self.path}/kubelet", f"blobs/{blob['digest']}")
            for blob in (manifest["config"], *manifest["layers"])
        )
        config = json.loads(config)
        self.assertEqual("system", config["config"]["Labels"]["atomic.type"])
        self.assertEqual("arm64", config["architecture"])
        self.assertEqual(
            [digest(gzip.decompress(under)), digest(top)], config["rootfs"]["diff_ids"]
        )
        with tarfile.open(fileobj=io.BytesIO(top)) as layer:
            self.assertEqual(0o755, layer.getmember("usr/local/bin/kubelet").mode)
            self.assertIn("exports/config.json.template", layer.getnames())

    def test_a_copy_replaces_a_built_image_only_when_told_to(self):
        self.build("pause")
        self.assertIn("kept", self.images("save", self.FROM, "--only=kubelet", "--dir", self.out))
        load = ("load", self.TO, "--only=kubelet,pause", "--dir", self.out)
        self.assertRegex(self.images(*load, status=1), "pause:.*there is no")
        built = digest(self.manifest("kubelet"))
        mirror = ("mirror", self.FROM, self.TO, "--only=kubelet,pause")
        self.assertIn(f"kept {built}", self.images(*mirror))
        self.assertIn("no tarball, but the registry has", self.images(*load))
        pin = f"--labels=image_digests=kubelet:{TAG}@"
        self.assertIn(f"already there as {built}", self.images(*mirror, pin + built))
        said = self.images(*mirror, pin + self.digests["kubelet"], status=1)
        self.assertIn("--replace-built", said)
        self.images(*mirror, "--replace-built")
        self.assertArrived("kubelet")
