"""Heat, through python-heatclient. Its exceptions stop here: Magnum gives some a meaning."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from heatclient import client, exc
from keystoneauth1 import exceptions

from k8s_containerized_driver import conf
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.operations import reasons
from k8s_containerized_driver.rendering.cluster_stack import Stack

TIMEOUT_SECONDS = 180


@dataclass(frozen=True)
class StackState:
    id: str
    name: str
    action: str  # CREATE, UPDATE, DELETE and so on
    state: str  # IN_PROGRESS, COMPLETE or FAILED
    reason: str
    parameters: dict[str, str] = field(repr=False)

    @property
    def path(self) -> str:
        return f"{self.name}/{self.id}"


@dataclass(frozen=True)
class Resource:
    name: str
    type: str
    physical_id: str | None
    status: str
    reason: str

    @property
    def nested_stack_id(self) -> str | None:
        return self.physical_id if self.type.endswith(".yaml") else None


class _Unlogged:
    """A session whose requests stay out of the debug log, because templates carry keys."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def request(self, *arguments: Any, **options: Any) -> Any:
        return self._session.request(*arguments, **options, log=False, timeout=TIMEOUT_SECONDS)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)


class Heat:
    def __init__(self, session: Any) -> None:
        options = conf.options()
        region = {"region_name": options.region_name} if options.region_name else {}
        self._client = client.Client(
            "1", session=_Unlogged(session), interface=options.interface, **region
        )

    def create(self, stack: Stack, cluster_uuid: str) -> str:
        with _calling(f"create the stack {stack.name}"):
            created = self._client.stacks.create(
                stack_name=stack.name,
                template=stack.template,
                files=dict(stack.files),
                parameters=dict(stack.parameters),
                timeout_mins=stack.timeout_minutes,
                disable_rollback=True,
                tags=_tag(cluster_uuid),
            )
        return str(created["stack"]["id"])

    def get(self, stack_id: str) -> StackState | None:
        with _calling(f"show the stack {stack_id}"), contextlib.suppress(exc.HTTPNotFound):
            return _state(self._client.stacks.get(stack_id, resolve_outputs=False))
        return None

    def of_cluster(self, cluster_uuid: str) -> list[StackState]:
        """Finds them even if the conductor died before it could save their IDs."""
        with _calling("list stacks"):
            return list(map(_state, self._client.stacks.list(tags=_tag(cluster_uuid))))

    def outputs(self, stack_id: str) -> dict[str, Any]:
        with _calling(f"show the outputs of stack {stack_id}"):
            outputs = getattr(self._client.stacks.get(stack_id), "outputs", [])
        return {output["output_key"]: output["output_value"] for output in outputs}

    def resources(self, stack: StackState) -> list[Resource]:
        with _calling(f"list the resources of stack {stack.name}"):
            found = [each.to_dict() for each in self._client.resources.list(stack.path)]
        return [
            Resource(
                each["resource_name"],
                each["resource_type"],
                each["physical_resource_id"] or None,
                each["resource_status"],
                each["resource_status_reason"] or "",
            )
            for each in found
        ]

    def delete(self, stack_id: str) -> None:
        """A stack that is gone already is no error."""
        with _calling(f"delete the stack {stack_id}"), contextlib.suppress(exc.HTTPNotFound):
            self._client.stacks.delete(stack_id)


def _tag(cluster_uuid: str) -> str:
    return f"k8s-containerized-{cluster_uuid}"


def _state(stack: Any) -> StackState:
    fields = stack.to_dict()
    action, _, state = fields["stack_status"].partition("_")
    reason, parameters = fields.get("stack_status_reason") or "", fields.get("parameters") or {}
    return StackState(fields["id"], fields["stack_name"], action, state, reason, parameters)


@contextlib.contextmanager
def _calling(purpose: str) -> Iterator[None]:
    try:
        yield
    except (exc.BaseException, exceptions.ClientException) as error:
        # Not str(error), which adds Heat's traceback when Heat is set to debug.
        said = getattr(error, "error", {}).get("error", {}).get("message") or error
        raise DriverError(reasons.tidy(f"Heat could not {purpose}: {said}")) from None
