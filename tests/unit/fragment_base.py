"""Runs real fragments in a scratch directory, with Keystone and Heat played by a local server."""

import http.server
import json
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path

import fixtures
from oslotest import base

from k8s_containerized_driver.rendering.node import bundle, roles

PASSWORD = 'p"a\\ss$%&*'


class Cloud(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = 200
        if self.path.startswith("/v3/auth/tokens"):
            user = body["auth"]["identity"]["password"]["user"]
            status = 201 if user == {"id": "user", "password": PASSWORD} else 401
        elif self.headers["X-Auth-Token"] != "token":
            status = 401
        elif self.server.outages:
            status = self.server.outages.pop()
        else:
            self.server.signals.append((self.path, body))
        self.send_response(status)
        self.send_header("X-Subject-Token", "token")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self):
        body = json.dumps(self.server.documents.get(self.path)).encode()
        self.send_response(200 if self.headers["X-Auth-Token"] == "token" else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class FragmentTest(base.BaseTestCase):
    def setUp(self):
        super().setUp()
        self.cloud = http.server.HTTPServer(("127.0.0.1", 0), Cloud)
        self.cloud.signals, self.cloud.outages, self.cloud.documents = [], [], {}
        threading.Thread(target=self.cloud.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(self.cloud.server_close)
        self.addCleanup(self.cloud.shutdown)
        self.url = f"http://127.0.0.1:{self.cloud.server_port}"

        self.root = Path(self.useFixture(fixtures.TempDir()).path)
        self.bundle = self.root / "state/bootstrap"
        for name, text in bundle.scripts(["upgrade-control-plane"], roles.MASTER).items():
            self.write(self.bundle / name, text)
        settings = {
            "keystone_url": self.url + "/v3",
            "heat_url": self.url + "/v1/{project_id}",
            "verify_ca": True,
            "wait_handle": "wait_handle",
            "report_by": int(time.time()) + 600,
        }
        self.write(self.bundle / "settings.json", json.dumps(settings, indent=1))
        self.write(self.root / "state/node.json", json.dumps({"NODE_NAME": "n0"}))
        # On a developer's machine the real one can take seconds.
        self.fake("sync", "true")
        self.login = {
            "auth_url": "http://127.0.0.1:9/internal",
            "user_id": "user",
            "password": PASSWORD,
            "project_id": "project",
        }
        metadata = {"os-collect-config": {"heat": self.login | {"stack_id": "stack/id"}}}
        self.write(self.root / "heat-cfntools/cfn-init-data", json.dumps(metadata))

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def fake(self, program, script):
        self.write(self.root / "fakes" / program, f"#!/bin/sh\n{script}\n")

    def set(self, **settings):
        path = self.bundle / "settings.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | settings, indent=1))

    def command(self, name, *arguments, without=None):
        path = f"{self.root}/fakes:{os.environ['PATH']}"
        if without:
            path = self.root / "path"
            path.mkdir()
            for tool in {
                "awk",
                "bash",
                "cat",
                "curl",
                "dirname",
                "grep",
                "head",
                "jq",
                "mkdir",
                "mv",
                "realpath",
                "rm",
                "sync",
                "sed",
                "sleep",
                "tail",
                "tee",
                "timeout",
                "tr",
            } - {without}:
                (path / tool).symlink_to(shutil.which(tool))
        return subprocess.run(
            [self.bundle / "fragments/bin" / name, *arguments],
            env={"PATH": str(path)},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            timeout=60,
        )

    def run_steps(self, without=None, **steps):
        self.write(self.bundle / "steps", "".join(f"{name}\n" for name in steps))
        for name, script in steps.items():
            header = 'source "$(dirname "$0")/../lib/common.sh"\n'
            self.write(self.bundle / f"fragments/steps/{name}.sh", header + script)
        self.done = self.command("run-steps", without=without)
        ((_, signal),) = self.cloud.signals
        return signal
