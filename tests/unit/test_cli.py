import contextlib
import io
import json
import subprocess
import sys
from pathlib import Path

import fixtures
from oslotest import base

from k8s_containerized_driver import cli
from k8s_containerized_driver.spec import labels
from lab import layout
from tests.unit import samples


class Commands(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.directory = Path(self.useFixture(fixtures.TempDir()).path, "out")

    def main(self, *arguments):
        with (
            contextlib.redirect_stdout(io.StringIO()) as out,
            contextlib.redirect_stderr(io.StringIO()) as err,
        ):
            return cli.main(arguments), out.getvalue(), err.getvalue()

    def render(self, *arguments):
        return self.main("render", "--output-dir", str(self.directory), *arguments)

    def test_render_writes_templates_user_data_and_typed_labels(self):
        status, _, err = self.render("--labels", "kube_tag=1.33.4,boot_volume_size=20G,team=a")
        self.assertEqual(0, status)
        self.assertIn("team", err)
        values = json.loads((self.directory / "labels.json").read_text())
        self.assertEqual(set(labels.DECLARED), set(values))
        self.assertEqual(("v1.33.4", 20), (values["kube_tag"], values["boot_volume_size"]))
        for role in ("kubemaster", "kubeminion"):
            self.assertIn("OS::Nova::Server", (self.directory / f"{role}.yaml").read_text())
            self.assertTrue(
                (self.directory / f"{role}.user-data").read_text().startswith("#cloud-config\n")
            )

    def test_the_rendered_environment_gives_the_parameters_that_the_template_declares(self):
        self.render()
        declared, given = (
            set(samples.load((self.directory / name).read_text())["parameters"])
            for name in ("kubecluster.yaml", "environment.yaml")
        )
        self.assertEqual(declared, given)

    def test_a_refusal_is_one_line_and_writes_nothing(self):
        for arguments, word in (
            (("--labels", "kube_tag=latest"), "kube_tag"),
            (("--master-count", "2"), "master count"),
            (("--node-count", "many"), "--node-count"),
            (("--os-distro", "windows"), "os_distro"),
            (("--output-dir", "/dev/null/x"), "/dev/null"),
        ):
            status, out, err = self.render(*arguments)
            self.assertEqual((2, "", 1), (status, out, err.count("\n")))
            self.assertIn(word, err)
            self.assertFalse(self.directory.exists())

    def test_check_refuses_a_config_file_that_it_cannot_read(self):
        self.directory.mkdir()
        (self.directory / "latin").write_bytes(b"[a]\nb = \xe9\n")
        (self.directory / "broken").write_text("[a]\nhunter2\n")
        for name in (".", "missing", "latin", "broken"):
            script = "import sys; from k8s_containerized_driver import cli; sys.exit(cli.main())"
            command = [
                sys.executable,
                "-c",
                script,
                "check",
                "--config-file",
                self.directory / name,
            ]
            done = subprocess.run(
                command, cwd=layout.CHECKOUT, capture_output=True, text=True, check=False
            )
            self.assertEqual((2, 1), (done.returncode, done.stderr.count("\n")), done.stderr)
            self.assertNotIn("hunter2", done.stderr)

    def test_labels_lists_each_label(self):
        self.assertEqual(
            set(labels.DECLARED), set(json.loads(self.main("labels", "--format=json")[1]))
        )
        self.assertIn("kube_tag (version; default v1.34.3)", self.main("labels")[1])

    def test_the_manual_lists_the_labels_as_they_are(self):
        listing = self.main("labels", "--format=rst")[1].strip()
        self.assertIn(listing, (layout.CHECKOUT / "docs/labels.rst").read_text())

    def test_rendering_imports_no_magnum(self):
        probe = "import sys, k8s_containerized_driver.cli; sys.exit('magnum' in sys.modules)"
        self.assertEqual(0, subprocess.call([sys.executable, "-c", probe], cwd=layout.CHECKOUT))
