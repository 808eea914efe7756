"""A stand-in for a node: it boots nothing, and tells Heat at once that all went well."""

import base64
import json
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from keystoneauth1 import session
from keystoneauth1.identity import v3

from lab import catalog, user_data
from lab.machines.record import Record

LOG = logging.getLogger(__name__)
# A worker's is the real agent's. A master's is shorter, since every resize waits for it.
POLL_SECONDS = {"master": 3, "worker": 30}


def answer_for(server: Record, status: Callable[[], str]) -> None:
    """Answers for the boot, and then for each job, until the server is deleted."""

    def live() -> None:
        node = _Node(user_data.parts(server.user_data.read_bytes()))
        has_booted = False
        while status() != "DELETED":
            try:
                if status() == "ACTIVE":
                    if not has_booted:
                        node.report_boot()
                        has_booted = True
                    node.report_jobs()
            except Exception as error:  # noqa: BLE001 - like a node's agent, it carries on
                LOG.warning("Instant server %s could not call Heat: %s", server.name, error)
            time.sleep(POLL_SECONDS[node.settings["role"]])

    threading.Thread(target=live, daemon=True).start()


class _Node:
    """Uses only what a real node is given."""

    def __init__(self, parts: dict[str, str]) -> None:
        def document(ending: str) -> Any:
            return json.loads(next(text for name, text in parts.items() if name.endswith(ending)))

        self.settings = document("settings.json")
        self._name = document("node.json")["NODE_NAME"]
        self._login = document("cfn-init-data")["os-collect-config"]["heat"]
        # The agent's. wc_notify logs in by itself.
        self._session = self._log_in(self._login)
        self._done: set[str] = set()

    def report_boot(self) -> None:
        path = f"{self._login['stack_id']}/resources/{self.settings['wait_handle']}/signal"
        self._signal(self._log_in(self._login), self._url(self._login, path))

    def report_jobs(self) -> None:
        path = f"{self._login['stack_id']}/resources/{self._login['resource_name']}/metadata"
        metadata = self._session.get(self._url(self._login, path)).json()["metadata"]
        for job in metadata["deployments"]:
            if job["group"] == "k8s-containerized" and job["id"] not in self._done:
                inputs = {each["name"]: each["value"] for each in job["inputs"]}
                files = user_data.unpacked("", base64.b64decode(inputs["bundle"]))
                # An upgrade's has the new kube_tag.
                self.settings |= json.loads(files[":settings.json"])
                handle = json.loads(inputs["handle"])
                path = handle["alarm_url"].partition("/stacks/")[2]
                self._signal(self._log_in(handle), self._url(handle, path))
                self._done.add(job["id"])

    def _url(self, login: dict[str, str], path: str) -> str:
        base = self.settings["heat_url"].replace("{project_id}", login["project_id"])
        return f"{base}/stacks/{path}"

    def _signal(self, caller: Any, url: str) -> None:
        signal = {"id": self._name, "status": "SUCCESS", "reason": f"Node {self._name} is ready"}
        caller.post(url, json=signal | {"data": {"kube_version": self.settings["kube_tag"]}})

    def _log_in(self, login: dict[str, str]) -> Any:
        fields = {name: login[name] for name in ("user_id", "password", "project_id")}
        plugin = v3.Password(self.settings["keystone_url"], **fields)
        return session.Session(plugin, timeout=120, verify=catalog.ca_file() or True)
