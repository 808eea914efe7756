"""The Heat client. It converts all python-heatclient exceptions, since Magnum acts on some."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from heatclient import client, exc
from keystoneauth1 import exceptions

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import reasons
from k8s_containerized_driver.clients.unlogged import Unlogged
from k8s_containerized_driver.errors import DriverError, Forbidden, RolesNotAssigned
from k8s_containerized_driver.rendering.stacks.stack import REVISION, Stack
from k8s_containerized_driver.spec.cluster import DEFAULT_TIMEOUT_MINUTES

# Past its timeout by this much, a stack has lost its Heat engine, and would stay busy for ever.
ABANDONED = datetime.timedelta(minutes=10)
# How long to look for the effect of a create or an update that had no clear answer.
LATE_SECONDS, POLL_SECONDS = 60, 2


class Unanswered(DriverError):
    """Heat failed or did not answer, and may still have done what it was asked."""


class Unconfirmed(DriverError):
    """Heat has not shown the effect of a write that it did not answer, and may still show it."""


@dataclass(frozen=True)
class StackState:
    id: str
    name: str
    action: str  # CREATE, UPDATE, DELETE and so on
    state: str  # IN_PROGRESS, COMPLETE or FAILED
    reason: str
    # When its last operation began.
    since: datetime.datetime
    # A listing lacks the timeout and the parameters. `Heat.get` has them.
    timeout_minutes: int | None = None
    parameters: dict[str, str] = field(repr=False, default_factory=dict)

    @property
    def is_busy(self) -> bool:
        return self.state == "IN_PROGRESS"

    @property
    def is_deleted(self) -> bool:
        return (self.action, self.state) == ("DELETE", "COMPLETE")

    @property
    def revisions(self) -> dict[int, str]:
        """The IDs of the last two requests that wrote the stack, by revision."""
        found = (name for name in self.parameters if name.startswith(REVISION))
        return {int(name.removeprefix(REVISION)): self.parameters[name] for name in found}

    @property
    def has_ended(self) -> bool:
        timeout = datetime.timedelta(minutes=self.timeout_minutes or DEFAULT_TIMEOUT_MINUTES)
        return not self.is_busy or clock.now() - self.since > timeout + ABANDONED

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


@dataclass(frozen=True)
class Event:
    id: str
    time: str
    resource: str
    status: str


class Heat:
    def __init__(self, session: Any, interface: str, region: str | None) -> None:
        where = {"interface": interface} | ({"region_name": region} if region else {})
        self._client = client.Client("1", session=Unlogged(session), **where)

    def create(self, stack: Stack, cluster_uuid: str) -> str:
        """Return the new stack's ID."""
        request = _request(stack) | {"stack_name": stack.name, "tags": _tag(cluster_uuid)}
        try:
            with _calling(f"create the stack {stack.name}"):
                return str(self._client.stacks.create(**request)["stack"]["id"])
        except Unanswered as error:
            return self._taken_late(stack.name, stack, error).id

    def update(self, current: StackState, change: Stack) -> None:
        """The files and parameters that `change` leaves out stay as they are."""
        try:
            with _calling(f"update the stack {current.name}"):
                self._client.stacks.update(current.path, existing=True, **_request(change))
        except Unanswered as error:
            self._taken_late(current.id, change, error)

    def _taken_late(self, name_or_id: str, sent: Stack, error: Unanswered) -> StackState:
        """Wait for the stack to show the request. Heat's engine may go on after its API gave up."""
        ours = {name: value for name, value in sent.parameters.items() if name.startswith(REVISION)}
        deadline = clock.now() + datetime.timedelta(seconds=LATE_SECONDS)
        while clock.now() < deadline:
            with contextlib.suppress(Unanswered):
                if (found := self.get(name_or_id)) and ours.items() <= found.parameters.items():
                    return found
            clock.sleep(POLL_SECONDS)
        raise Unconfirmed(
            f"{str(error).rstrip('.')}. Heat did not show the change within {LATE_SECONDS} s, "
            "though it may still make it. Ask again."
        ) from None

    def cancel(self, stack: StackState) -> None:
        """Stop the stack's operation without a rollback. It is no error if that has just ended."""
        with _calling(f"stop the stack {stack.name}"), contextlib.suppress(exc.HTTPBadRequest):
            self._client.actions.cancel_without_rollback(stack.path)

    def template(self, stack: StackState) -> dict[str, Any]:
        with _calling(f"show the template of stack {stack.name}"):
            return dict(self._client.stacks.template(stack.path))

    def files(self, stack: StackState) -> dict[str, str]:
        with _calling(f"show the files of stack {stack.name}"):
            return dict(self._client.stacks.files(stack.path))

    def get(self, stack_id: str) -> StackState | None:
        with _calling(f"show the stack {stack_id}"), contextlib.suppress(exc.HTTPNotFound):
            return _state(self._client.stacks.get(stack_id, resolve_outputs=False))
        return None

    def of_cluster(self, cluster_uuid: str, project_id: str) -> list[StackState]:
        """List the cluster's stacks. Other projects' are left out, since anyone can use the tag."""
        with _calling("list stacks"):
            found = list(self._client.stacks.list(tags=_tag(cluster_uuid)))
            return [
                _state(s) for s in found if s.to_dict().get("project", project_id) == project_id
            ]

    def is_at_work(self, listed: StackState) -> bool:
        """Return whether the stack is in progress, and has not been abandoned by its engine."""
        if not listed.is_busy or clock.now() - listed.since < ABANDONED:
            return listed.is_busy
        stack = self.get(listed.id)
        return stack is not None and not stack.has_ended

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

    def events(self, stack_path: str, after: str | None) -> list[Event]:
        """Return the events after the ID `after`, oldest first, or all if Heat purged that ID."""
        order = {"sort_keys": "event_time", "sort_dir": "asc"}
        with _calling(f"list the events of stack {stack_path}"):
            found = self._client.events.list(stack_path, marker=after, **order)
        return [Event(e.id, e.event_time, e.resource_name, e.resource_status) for e in found]

    def attribute(self, stack: StackState, resource: str, name: str) -> Any:
        with _calling(f"show the resource {resource} of stack {stack.name}"):
            return self._client.resources.get(stack.path, resource).attributes.get(name)

    def signals(self, stack: StackState, handle: str) -> dict[str, Any]:
        """Return the signals that a handle has had, by their IDs. It may not exist yet."""
        purpose = f"show the signals of stack {stack.name}"
        with _calling(purpose), contextlib.suppress(exc.HTTPNotFound):
            return dict(self._client.resources.metadata(stack.path, handle) or {})
        return {}

    def signal(self, stack: StackState, resource: str, body: dict[str, str]) -> None:
        with _calling(f"take a signal for the stack {stack.name}"):
            self._client.resources.signal(stack.path, resource, body)

    def delete(self, stack_id: str) -> None:
        """Ask Heat to delete the stack. It is no error if the stack is gone already."""
        with _calling(f"delete the stack {stack_id}"), contextlib.suppress(exc.HTTPNotFound):
            self._client.stacks.delete(stack_id)


def _tag(cluster_uuid: str) -> str:
    return f"k8s-containerized-{cluster_uuid}"


def _request(stack: Stack) -> dict[str, object]:
    return {
        "template": stack.template,
        "files": dict(stack.files),
        "parameters": dict(stack.parameters),
        "timeout_mins": stack.timeout_minutes,
        "disable_rollback": True,
    }


def _state(stack: Any) -> StackState:
    fields = stack.to_dict()
    action, _, state = fields["stack_status"].partition("_")
    since = fields.get("updated_time") or fields["creation_time"]
    return StackState(
        id=fields["id"],
        name=fields["stack_name"],
        action=action,
        state=state,
        reason=fields.get("stack_status_reason") or "",
        since=datetime.datetime.fromisoformat(since[:19] + "+00:00"),
        timeout_minutes=fields.get("timeout_mins"),
        parameters=fields.get("parameters") or {},
    )


@contextlib.contextmanager
def _calling(purpose: str) -> Iterator[None]:
    try:
        with _translating(purpose):
            yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        # python-heatclient assumes that every response, even an error, has Heat's format.
        raise Unanswered(
            f"Heat could not {purpose}: its endpoint gave an answer that is not Heat's."
        ) from error


@contextlib.contextmanager
def _translating(purpose: str) -> Iterator[None]:
    try:
        yield
    except (exc.BaseException, exceptions.ClientException) as error:
        # Not str(error), which adds Heat's traceback when Heat is set to debug.
        fault = getattr(error, "error", {}).get("error", {})
        if fault.get("type") == "MissingCredentialError" and "roles" in fault.get("message", ""):
            raise RolesNotAssigned(
                "the trust that Heat needs for a stack",
                "It also happens if Heat's option trusts_delegated_roles names a role that you "
                f"lack. Heat said: {reasons.tidy(fault['message'])}",
            ) from None
        text = reasons.tidy(f"Heat could not {purpose}: {fault.get('message') or error}")
        raise _kind(error)(text) from None


def _kind(error: Exception) -> type[DriverError]:
    status = getattr(error, "code", None)
    if status == HTTPStatus.FORBIDDEN:
        return Forbidden
    is_fault = isinstance(status, int) and status >= HTTPStatus.INTERNAL_SERVER_ERROR
    return Unanswered if is_fault or isinstance(error, exceptions.ConnectionError) else DriverError
