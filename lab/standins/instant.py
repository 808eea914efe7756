"""A stand-in for a node: it boots nothing, and reports that all went well.

It calls Keystone and Heat as a real node does. Files stand in for the annotations of Nodes.
"""

import base64
import json
import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from keystoneauth1 import session
from keystoneauth1.identity import v3

from lab import catalog, layout, user_data
from lab.machines.record import Record

LOG = logging.getLogger(__name__)
# How long a first boot takes, by the image's behaviour.
BOOT_SECONDS = {"instant": 0, "slow": 120}
# A real master polls this often for five minutes after its boot and after each job.
MASTER_SECONDS = 3
# A worker of the first release is never rung.
FIRST_RELEASE_SECONDS = 30
PROGRESS_SECONDS = 10
ANNOTATIONS = layout.RUN / "instant"

Login = dict[str, str]


def answer_for(server: Record, status: Callable[[], str], behaviour: str) -> None:
    """Answers for the boot, and then for each job, until the server is deleted."""

    def live() -> None:
        ready_at = time.monotonic() + BOOT_SECONDS.get(behaviour, 0)
        node = _Node(user_data.parts(server.user_data.read_bytes()), status)
        while (now := status()) != "DELETED":
            try:
                if now == "ACTIVE" and time.monotonic() >= ready_at:
                    node.act()
            except Exception as error:  # noqa: BLE001 - like a node's agent, it carries on
                LOG.warning("Instant server %s could not call Heat: %s", server.name, error)
                time.sleep(MASTER_SECONDS)
            time.sleep(1)

    threading.Thread(target=live, daemon=True).start()


def _annotation(node: str, key: str) -> Path:
    ANNOTATIONS.mkdir(exist_ok=True)
    return ANNOTATIONS / f"{node}.{key}"


class _Node:
    """Uses only what a real node is given."""

    def __init__(self, parts: dict[str, str], status: Callable[[], str]) -> None:
        def text(ending: str) -> str:
            return next((text for name, text in parts.items() if name.endswith(ending)), "")

        self._settings = json.loads(text("settings.json"))
        values = json.loads(text("node.json"))
        self._name, self._shares_a_handle = values["NODE_NAME"], "HANDLE" in values
        self._login = json.loads(text("cfn-init-data"))["os-collect-config"]["heat"]
        self._ca_key, self._status = text("ca/kubernetes.key"), status
        # The agent's. wc_notify logs in by itself.
        self._session = self._log_in(self._login)
        self._done: set[str] = set()
        self._has_booted, self._next_poll = False, 0.0

    def act(self) -> None:
        if not self._has_booted:
            self._report_boot()
            self._has_booted = True
        ring = _annotation(self._name, "job")
        if self._shares_a_handle:
            if ring.exists() and ring.read_text() not in self._done:
                self._run_jobs()
        elif time.monotonic() >= self._next_poll:
            is_master = self._settings["role"] == "master"
            self._run_jobs()
            pause = MASTER_SECONDS if is_master else FIRST_RELEASE_SECONDS
            self._next_poll = time.monotonic() + pause

    def _report_boot(self) -> None:
        if self._shares_a_handle:
            _annotation(self._name, "report").write_text(json.dumps(self._report()))
        else:
            handle = f"{self._login['stack_id']}/resources/{self._settings['wait_handle']}"
            self._signal(self._login, handle, self._name, self._report())

    def _report(self) -> dict[str, str]:
        return {"kube_version": self._settings["kube_tag"]}

    def _run_jobs(self) -> None:
        own = f"stacks/{self._login['stack_id']}/resources/{self._login['resource_name']}"
        metadata = self._session.get(self._url(self._login, f"{own}/metadata")).json()["metadata"]
        for job in metadata["deployments"]:
            if job["group"] == "k8s-containerized" and job["id"] not in self._done:
                self._done.add(job["id"])
                threading.Thread(target=self._keep_trying, args=[_inputs(job)], daemon=True).start()

    def _keep_trying(self, inputs: dict[str, str]) -> None:
        end = time.monotonic() + json.loads(inputs["job"])["seconds"]
        while time.monotonic() < end and self._status() != "DELETED":
            try:
                return self._run_job(inputs, end)
            except Exception as error:  # noqa: BLE001 - a node's steps try again too
                LOG.warning("Instant server %s could not do a job: %s", self._name, error)
                time.sleep(PROGRESS_SECONDS)

    def _run_job(self, inputs: dict[str, str], end: float) -> None:
        job, login = json.loads(inputs["job"]), json.loads(inputs["handle"])
        if "bundle_id" in inputs:
            (content,) = self._deployments(self._log_in(login), login, inputs["bundle_id"])
            inputs = inputs | _inputs(content)
        files = user_data.unpacked("", base64.b64decode(inputs["bundle"]))
        # An upgrade's bundle has the new kube_tag, and a rotation's the new key.
        self._settings |= json.loads(files[":settings.json"])
        self._ca_key = files.get(":keys/kubernetes.key", self._ca_key)
        handle = login["alarm_url"].partition("/stacks/")[2].removesuffix("/signal")
        if "confirm-workers" in job["steps"]:
            self._confirm_workers(job["settings"], login, handle.rpartition("/")[0], end)
        if "ring-workers" in job["steps"]:
            self._ring_workers(files[":rings"], login, end)
        self._signal(login, handle, self._name, self._report())

    def _confirm_workers(
        self, settings: dict[str, Any], login: Login, resources: str, end: float
    ) -> None:
        key = serialization.load_pem_private_key(self._ca_key.encode(), None)
        assert isinstance(key, rsa.RSAPrivateKey)
        oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
        name = key.decrypt(base64.b64decode(settings["sealed_handle"]), oaep).decode()
        reports = {i: _annotation(f"{settings['stem']}{i}", "report") for i in settings["awaited"]}
        told, next_time = None, 0.0
        while waiting := [index for index, each in reports.items() if not each.exists()]:
            if waiting != told and time.monotonic() >= next_time:
                self._signal(login, f"{resources}/{name}", "waiting", waiting)
                told, next_time = waiting, time.monotonic() + PROGRESS_SECONDS
            self._pause(end)
        self._signal(login, f"{resources}/{name}", "waiting", [])
        texts = {index: each.read_text() for index, each in reports.items()}
        self._signal(login, f"{resources}/{name}", "reports", texts)

    def _ring_workers(self, schedule: str, login: Login, end: float) -> None:
        caller = self._log_in(login)
        for name, node, server, _ in map(str.split, schedule.splitlines()):
            while True:
                found = self._deployments(caller, login, server)
                if ids := [d["id"] for d in found if _inputs(d)["deploy_resource_name"] == name]:
                    break
                self._pause(end)
            _annotation(node, "job").write_text(ids[0])

    def _pause(self, end: float) -> None:
        time.sleep(2)
        if time.monotonic() > end or self._status() == "DELETED":
            raise TimeoutError("the job has expired")

    def _deployments(self, caller: Any, login: Login, target: str) -> Any:
        url = self._url(login, f"software_deployments/metadata/{target}")
        return caller.get(url).json()["metadata"]

    def _url(self, login: Login, path: str) -> str:
        return f"{self._settings['heat_url'].replace('{project_id}', login['project_id'])}/{path}"

    def _signal(self, login: Login, handle: str, signal_id: str, data: object) -> None:
        signal = {"id": signal_id, "status": "SUCCESS", "reason": f"Node {self._name} is ready"}
        url = self._url(login, f"stacks/{handle}/signal")
        self._log_in(login).post(url, json=signal | {"data": data})

    def _log_in(self, login: Login) -> Any:
        fields = {name: login[name] for name in ("user_id", "password", "project_id")}
        plugin = v3.Password(self._settings["keystone_url"], **fields)
        return session.Session(plugin, timeout=120, verify=catalog.ca_file() or True)


def _inputs(deployment: Any) -> dict[str, str]:
    return {each["name"]: each["value"] for each in deployment["inputs"]}
