"""The driver as an operator installs it: into a clean virtualenv, far from the checkout."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from oslotest import base

from lab import layout
from tests.functional import harness as h

UV = (layout.VENV / "bin/uv", "--quiet", "--cache-dir", layout.DOWNLOADS / "uv")


class Packaging(base.BaseTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.scratch = Path(tempfile.mkdtemp(dir=layout.HOME))
        cls.addClassCleanup(shutil.rmtree, cls.scratch)
        # A repository of its own, so that what is not committed yet is tested too.
        cls.source = cls.scratch / "source"
        listing = ("ls-files", "--cached", "--others", "--exclude-standard")
        for name in h.run("git", "-C", layout.CHECKOUT, *listing).splitlines():
            if (layout.CHECKOUT / name).exists():
                (cls.source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(layout.CHECKOUT / name, cls.source / name)
        git = (
            "git",
            "-C",
            cls.source,
            "-c",
            "user.name=tests",
            "-c",
            "user.email=tests@example.org",
        )
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=test"]):
            h.run(*git, *command)
        h.run(
            *UV, "build", "--python", sys.executable, "--out-dir", cls.scratch / "dist", cls.source
        )

    def check(self, requirement):
        venv, output = self.scratch / "venv", self.scratch / "output"
        self.addCleanup(shutil.rmtree, venv)
        self.addCleanup(shutil.rmtree, output, ignore_errors=True)
        h.run(*UV, "venv", "--python", sys.executable, venv)
        install = (*UV, "pip", "install", "--python", venv)

        h.run(*install, requirement)
        render = ("render", "--labels", "kube_tag=1.33.4", "--output-dir", output)
        h.run(venv / "bin/k8s-containerized", *render, cwd="/")
        self.assertEqual("v1.33.4", json.loads((output / "labels.json").read_text())["kube_tag"])
        self.assertIn("OS::Nova::Server", (output / "kubeminion.yaml").read_text())
        (packages,) = venv.glob("lib/python*/site-packages")
        self.assertEqual(
            [], [n for n in ("lab", "tests", "templates", "fragments") if (packages / n).exists()]
        )

        h.run(*install, "magnum==23.0.0")
        self.assertIn(
            "k8s_containerized_v1",
            h.run(venv / "bin/magnum-driver-manage", "list-drivers", cwd="/"),
        )

    def test_from_a_wheel(self):
        self.check(next((self.scratch / "dist").glob("*.whl")))

    def test_from_an_sdist(self):
        self.check(next((self.scratch / "dist").glob("*.tar.gz")))

    def test_from_a_git_url(self):
        self.check(f"git+file://{self.source}")
