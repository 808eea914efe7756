"""tools/install-in-containers and kolla/Containerfile, on real containers that run Magnum."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from oslotest import base

from lab import layout
from lab.build.driver import SHIPPED_FILES, SHIPPED_TREES
from tests.functional import harness as h
from tests.packaging import podman

TOOL = layout.CHECKOUT / "tools/install-in-containers"
BOTH = ("magnum_api", "magnum_conductor")
# Going back writes the switch anew, so its time is left out.
LIST_FILES = (
    f"find {podman.VENV} -name k8s-containerized.pth -printf '%p %u %s\\n' "
    "-or -not -type d -printf '%p %u %s %T@\\n'"
)
API_ANSWERS = "python3 -c 'import urllib.request as r; r.urlopen(\"http://127.0.0.1:9511/\")'"
# Only magnum_api has a unit, so that both ways to restart are tried.
SYSTEMCTL = """#!/bin/sh
test "$2" = kolla-magnum_api-container.service || exit 1
echo "$1" >>"$0.log"
case $1 in stop | start) podman "$1" magnum_api >/dev/null ;; esac
"""


@h.slow
class Containers(base.BaseTestCase):
    """One story on one pair of containers, since the image takes minutes to build."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if os.geteuid():
            reason = "podman's namespaces need root."
            raise AssertionError(reason) if os.environ.get("CI") else unittest.SkipTest(reason)
        layout.HOME.mkdir(parents=True, exist_ok=True)
        cls.scratch = Path(tempfile.mkdtemp(dir=layout.HOME))
        cls.addClassCleanup(shutil.rmtree, cls.scratch)
        podman.start(cls.scratch, cls.addClassCleanup)
        python = podman.build_image(cls.scratch)
        cls.dependencies = cls.scratch / "wheels $(with) spaces"
        h.run(
            *(*podman.UV, "tool", "run", "pip", "download", "--python-version", python),
            *("--only-binary=:all:", "--dest", cls.dependencies),
            *("--requirement", layout.CHECKOUT / "requirements.txt"),
        )

    def setUp(self):
        super().setUp()
        podman.write_script(self.scratch / "bin/systemctl", SYSTEMCTL)
        # Keeps the tool away from any Docker engine of this machine's.
        podman.write_script(self.scratch / "bin/docker", "#!/bin/sh\nexit 1\n")
        self.environment = {"PATH": f"{self.scratch}/bin:{os.environ['PATH']}"}

    def podman(self, *arguments):
        return h.run("podman", *arguments, env=self.environment)

    def in_both(self, script):
        return [self.podman("exec", name, "sh", "-c", script) for name in BOTH]

    def files(self):
        listings = zip(BOTH, self.in_both(LIST_FILES), strict=True)
        return {(name, line) for name, listing in listings for line in listing.splitlines()}

    def starts(self):
        return self.podman("inspect", "--format={{.State.StartedAt}}", *BOTH).splitlines()

    def wheel(self, version, requirement=""):
        source = self.scratch / version
        for tree in SHIPPED_TREES:
            shutil.copytree(layout.CHECKOUT / tree, source / tree)
        for name in (*SHIPPED_FILES, "README.rst", "LICENSE"):
            shutil.copy(layout.CHECKOUT / name, source)
        with open(source / "requirements.txt", "a") as requirements:
            print(requirement, file=requirements)
        build = ("build", "--wheel", "--python", sys.executable, source)
        h.run(*podman.UV, *build, env=os.environ | {"PBR_VERSION": version})
        return next(source.glob("dist/*.whl"))

    def succeeds(self, *arguments, **environment):
        return h.run(TOOL, *arguments, env=self.environment | environment, timeout=600)

    def fails(self, *arguments, restarts=False):
        """Also shows that both containers are as they were."""
        files, starts = self.files(), self.starts()
        versions = self.in_both("cat /tmp/started-with")
        done = h.attempt(TOOL, *arguments, env=self.environment, timeout=600)
        said = done.stdout + done.stderr
        self.assertEqual(1, done.returncode, said)
        self.assertEqual(versions, self.in_both("cat /tmp/started-with"), said)
        self.assertEqual(restarts, starts != self.starts(), said)
        self.assertEqual(set(), files ^ self.files())
        return said

    def assertRunning(self, version):
        self.assertEqual([version] * 2, self.in_both("cat /tmp/started-with"))

    def run_containers(self, image):
        run = ("run", "--detach", "--replace", "--stop-timeout=1")
        health = (f"--health-cmd={API_ANSWERS}", "--health-interval=disable")
        self.podman(*run, "--name=magnum_api", *health, image, "/start", "magnum-api")
        self.podman(*run, "--name=magnum_conductor", image, "/start", "magnum-conductor")
        h.eventually("magnum-api", lambda: self.podman("healthcheck", "run", "magnum_api") == "")

    def test_from_no_driver_to_a_derived_image(self):
        self.run_containers(podman.IMAGE)
        pristine = self.files()
        first = self.wheel("1.0.0")
        self.refuse_what_cannot_work(first)
        self.install_the_checkout(pristine)
        self.keep_it_through_failures(first)
        self.succeeds("--uninstall")
        self.assertRunning("")
        self.assertEqual(set(), pristine ^ self.files())
        starts = self.starts()
        self.assertIn("has nothing that this command installed", self.succeeds("--uninstall"))
        self.assertEqual(starts, self.starts())
        self.derive_an_image(first)

    def refuse_what_cannot_work(self, wheel):
        self.assertIn("podman has no container other", self.fails("magnum_api", "other"))
        self.assertIn("has no Magnum in /usr/bin/python3", self.fails("--python=/usr/bin/python3"))
        self.assertIn("give --dependencies DIR", self.fails("--wheel", wheel))
        # An index would offer what this wheel asks for.
        older = self.scratch / "older"
        shutil.copytree(self.dependencies, older)
        h.run(*podman.UV, "tool", "run", "pip", "download", "--no-deps", "-d", older, "pbr==6.0.0")
        conflicting = self.wheel("0.1.0", "pbr==6.0.0")
        said = self.fails("--wheel", conflicting, "--dependencies", older)
        self.assertIn("without changing the container's packages", said)
        self.assertIn("pbr==6.0.0", said)

    def install_the_checkout(self, pristine):
        said = self.succeeds("--dependencies", self.dependencies, PBR_VERSION="2.0.0")
        self.assertRunning("2.0.0")
        self.assertIn("python-heatclient==", said)
        self.assertIn("lasts only until a container is recreated", said)
        self.assertEqual(1, (self.scratch / "bin/systemctl.log").read_text().count("start"))
        for listing in self.in_both("magnum-driver-manage list-drivers"):
            self.assertIn("k8s_containerized_v1", listing)
        for listing in self.in_both("k8s-containerized labels"):
            self.assertIn("kube_tag", listing)
        self.assertEqual(set(), pristine - self.files())

        # Again, and now with nowhere to get dependencies from.
        self.succeeds(PBR_VERSION="2.0.1")
        self.assertRunning("2.0.1")
        self.assertEqual(["1", "1"], self.in_both(f"ls {podman.VENV}/k8s-containerized | wc -l"))

    def keep_it_through_failures(self, wheel):
        edit = ("exec", "--user=0", "magnum_conductor", "sed", "-i")
        disable = "$a [drivers]\\ndisabled_drivers = k8s_containerized_v1"
        self.podman(*edit, disable, "/etc/magnum/magnum.conf")
        self.assertIn("in [drivers] disabled_drivers", self.fails("--wheel", wheel))
        self.podman(*edit, "$d", "/etc/magnum/magnum.conf")

        said = self.fails("--wheel", self.wheel(podman.FATAL_VERSION), restarts=True)
        self.assertIn("magnum_conductor did not come back", said)

        options = {"env": self.environment, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [TOOL, "--wheel", wheel], stderr=subprocess.STDOUT, **options
        ) as interrupted:
            self.assertIn("magnum_conductor: restarting\n", interrupted.stdout)
            interrupted.send_signal(signal.SIGTERM)
            self.assertIn("the packages that it had before", interrupted.stdout.read())
        self.assertEqual(1, interrupted.returncode)
        self.assertRunning("2.0.1")

    def derive_an_image(self, wheel):
        shutil.copy(wheel, self.dependencies)
        self.podman(
            *("build", "--isolation=chroot", "--pull-never", "--tag=localhost/derived"),
            *(f"--build-arg=BASE_IMAGE={podman.IMAGE}", "--build-arg=PIP_NO_INDEX=1"),
            *("--file", layout.CHECKOUT / "kolla/Containerfile", self.dependencies),
        )
        self.run_containers("localhost/derived")
        self.assertRunning("1.0.0")
        self.assertEqual(["magnum", "magnum"], self.in_both("id -un"))

        self.succeeds("--wheel", self.wheel("3.0.0"))
        self.assertRunning("3.0.0")
        self.assertIn("keeps the driver 1.0.0", self.succeeds("--uninstall"))
        self.assertRunning("1.0.0")
