"""A stand-in for a node: it boots nothing, and tells Heat at once that all went well."""

import json
import logging
import threading
from collections.abc import Callable

from keystoneauth1 import session
from keystoneauth1.identity import v3

from lab import user_data
from lab.machines.record import Record
from lab.processes import wait_for

LOG = logging.getLogger(__name__)


def answer_for(server: Record, is_on: Callable[[], bool]) -> None:
    def answer() -> None:
        try:
            wait_for("the server to be active", is_on, 60)
            _signal(user_data.parts(server.user_data.read_bytes()))
        except Exception:
            LOG.exception("Instant server %s did not answer Heat", server.name)

    threading.Thread(target=answer, daemon=True).start()


def _signal(parts: dict[str, str]) -> None:
    """Uses only what a real node is given."""
    heat = json.loads(parts["cfn-init-data"])["os-collect-config"]["heat"]
    settings = json.loads(next(v for k, v in parts.items() if k.endswith("settings.json")))
    login = {name: heat[name] for name in ("auth_url", "user_id", "password", "project_id")}
    url = settings["heat_url"].replace("{project_id}", heat["project_id"])
    report = {"kube_version": settings["kube_tag"]}
    session.Session(v3.Password(**login), timeout=120).post(
        f"{url}/stacks/{heat['stack_id']}/resources/{settings['wait_handle']}/signal",
        json={"id": "1", "status": "SUCCESS", "reason": "instant server", "data": report},
    )
