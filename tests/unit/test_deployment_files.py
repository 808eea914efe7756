"""What deploys the driver: the sample config, the Kolla files and the Zuul jobs."""

import configparser
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fixtures
import jinja2
import yaml
from oslotest import base

CHECKOUT = Path(__file__).resolve().parents[2]
# oslo-config-generator itself cannot find its own version on Python 3.9.
GENERATE = """
from oslo_config import cfg, generator
generator.register_cli_opts(cfg.CONF)
cfg.CONF()
generator.generate(cfg.CONF)
"""


class ScratchTest(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.scratch = Path(self.useFixture(fixtures.TempDir()).path)

    def attempt(self, *command, **environment):
        options = {"cwd": self.scratch, "env": environment, "capture_output": True, "text": True}
        return subprocess.run(command, check=False, timeout=60, **options)


class SampleConfig(ScratchTest):
    def test_it_is_current(self):
        # The generator finds options by an entry point, and the checkout need not be installed.
        setup = configparser.ConfigParser()
        setup.read(CHECKOUT / "setup.cfg")
        entries = setup["options.entry_points"]["oslo.config.opts"]
        record = self.scratch / "k8s_containerized_driver-0.dist-info"
        record.mkdir()
        (record / "METADATA").write_text("Name: k8s-containerized-driver\nVersion: 0\n")
        (record / "entry_points.txt").write_text(f"[oslo.config.opts]{entries}\n")
        (self.scratch / "etc").mkdir()
        done = self.attempt(
            *(sys.executable, "-c", GENERATE),
            f"--config-file={CHECKOUT}/etc/config-generator.conf",
            PYTHONPATH=str(CHECKOUT),
            HOME=str(self.scratch),
        )
        self.assertEqual(0, done.returncode, done.stderr)
        name = "etc/k8s-containerized.conf.sample"
        # Releases of oslo.config wrap lines differently.
        kept, fresh = (
            (root / name).read_text().replace("\n# ", " ").replace("- ", "-").split("\n")
            for root in (CHECKOUT, self.scratch)
        )
        self.assertIn("[k8s_containerized]", fresh)
        self.assertEqual(fresh, kept, "Run tox -e genconfig.")


class Kolla(ScratchTest):
    def test_the_override_adds_to_magnum_base_alone(self):
        override = jinja2.Template((CHECKOUT / "kolla/template-override.j2").read_text())

        def render(image):
            parent = f"FROM base{{% block {image}_footer %}}{{% endblock %}}"
            return override.render(parent_template=jinja2.Template(parent))

        self.assertEqual("FROM base", render("heat_base"))
        lines = render("magnum_base").replace("\\\n", "").splitlines()
        self.assertEqual(["FROM", "COPY", "RUN"], [line.split()[0] for line in lines])
        self.assertIn("--constraint /requirements/upper-constraints.txt", lines[2])

    def install(self, *arguments, **engines):
        """With no engine on the PATH but the given scripts."""
        path = Path(self.useFixture(fixtures.TempDir()).path)
        for program in ("bash", "dirname", "mktemp", "realpath", "rm"):
            (path / program).symlink_to(shutil.which(program))
        for name, script in engines.items():
            (path / name).write_text(f"#!/bin/sh\n{script}\n")
            (path / name).chmod(0o755)
        done = self.attempt(CHECKOUT / "tools/install-in-containers", *arguments, PATH=str(path))
        return done.returncode, done.stderr

    def test_the_installer_refuses_bad_arguments(self):
        (self.scratch / "magnum-23.0.0-py3-none-any.whl").touch()
        for arguments, cause in (
            ("--engine=lxc", "docker or podman, not 'lxc'"),
            ("--engine", "--engine needs a value"),
            ("--force", "no option --force"),
            ("--timeout 1m", "in seconds, not '1m'"),
            ("api;true", "not a container's name"),
            ("--wheel none.whl", "no file none.whl"),
            ("--wheel magnum-23.0.0-py3-none-any.whl", "not named k8s_containerized_driver-"),
            ("--dependencies none", "no directory none"),
            ("--uninstall --dependencies .", "takes neither"),
        ):
            status, said = self.install(*arguments.split())
            self.assertEqual(2, status, said)
            self.assertIn(cause, said)

    def test_the_installer_says_what_it_found_of_the_engines(self):
        stopped = 'case "$4" in *Id*) echo {} ;; *) echo false ;; esac'.format
        for engines, cause in (
            ({}, "podman: not installed"),
            ({"docker": "echo permission denied >&2; exit 1"}, "docker: permission denied"),
            ({"docker": stopped("a"), "podman": stopped("b")}, "Choose one with --engine"),
            ({"docker": stopped("a"), "podman": stopped("a")}, "magnum_api is not running"),
        ):
            status, said = self.install(**engines)
            self.assertEqual(1, status, said)
            self.assertIn(cause, said)


class Zuul(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        items = [i for path in CHECKOUT.glob("zuul.d/*") for i in yaml.safe_load(path.read_text())]
        self.jobs = {item["job"]["name"]: item["job"] for item in items if "job" in item}
        (self.project,) = (item["project"] for item in items if "project" in item)

    def test_the_pipelines_run_every_job_and_no_other(self):
        self.assertEqual(
            {name for name, job in self.jobs.items() if not job.get("abstract")},
            {name for pipeline in self.project.values() for name in pipeline["jobs"]},
        )

    def test_the_jobs_run_every_playbook_and_no_other(self):
        phases = ("pre-run", "run", "post-run")
        named = {job.get(phase) for job in self.jobs.values() for phase in phases}
        paths = {CHECKOUT / name for name in named if name}
        self.assertEqual(set(CHECKOUT.glob("playbooks/*")), paths)
        for play in (play for path in paths for play in yaml.safe_load(path.read_text())):
            self.assertEqual("all", play["hosts"])
        self.assertTrue(os.access(CHECKOUT / "devstack/make-tarballs", os.X_OK))

    def test_a_job_that_publishes_fetches_its_output_first(self):
        publishers = [job for job in self.jobs.values() if "publish" in job.get("parent", "")]
        self.assertTrue(publishers)
        for job in publishers:
            (play,) = yaml.safe_load((CHECKOUT / job["post-run"]).read_text())
            self.assertIn("fetch-output", play["roles"])

    def test_tempest_enables_the_plugin_by_the_name_that_orders_it(self):
        plugins = self.jobs["k8s-containerized-driver-tempest"]["vars"]["devstack_plugins"]
        (own,) = set(plugins) - {"heat"}
        settings = (CHECKOUT / "devstack/settings").read_text().splitlines()
        for line in (f"define_plugin {own}", f"plugin_requires {own} heat"):
            self.assertIn(line, settings)
