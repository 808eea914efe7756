"""Checks Heat with a test stack that has no server, but is signalled as a node would do."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from keystoneauth1 import exceptions, loading
from keystoneauth1 import session as sessions
from keystoneauth1.identity import v3

from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.heat import Heat, StackState
from k8s_containerized_driver.errors import DriverError
from k8s_containerized_driver.rendering.stacks.stack import TEMPLATE_VERSION, Stack

SECONDS = 30
TEMPLATE = {
    "heat_template_version": TEMPLATE_VERSION,
    "description": "A probe of `k8s-containerized check`. It can be deleted.",
    "resources": {
        "handle": {
            "type": "OS::Heat::WaitConditionHandle",
            "properties": {"signal_transport": "HEAT_SIGNAL"},
        },
        "report": {
            "type": "OS::Heat::WaitCondition",
            "properties": {"handle": {"get_resource": "handle"}, "timeout": SECONDS},
        },
    },
}
REMEDY = (
    "In heat.conf, check [trustee], deferred_auth_method = trusts, trusts_delegated_roles, and the "
    "stack user domain (stack_user_domain_name, stack_domain_admin and its password). Keystone "
    "needs the role heat_stack_user, and gives no trust for an application credential."
)


def stack(service: Any) -> Findings:
    try:
        tenant = tenant_session(service)
    except exceptions.ClientException as error:
        yield Finding(FAIL, f"The OS_* variables do not log in: {error}", "Correct or unset them.")
        return
    heat = magnum_api.heat(tenant or service)
    try:
        with _probe(heat) as made:
            _report(heat, made, service)
            visible = False
            # Heat hides the stack from a non-admin, and denies a user without the reader role.
            with contextlib.suppress(DriverError):
                visible = magnum_api.heat(service).get(made.id) is not None
    except DriverError as error:
        yield Finding(FAIL, f"A test stack failed. {error}", REMEDY)
        return
    yield Finding(OK, "Heat creates a stack's trust and user, and accepts that user's signal.")
    if not tenant or tenant.get_project_id() == service.get_project_id():
        yield Finding(
            WARN,
            "The check did not test whether the service user can read a tenant's stack.",
            "Run the check with an ordinary member's OS_* variables.",
        )
    elif visible:
        yield Finding(OK, "The service user can read a tenant's stack.")
    else:
        yield Finding(
            FAIL,
            "The service user cannot read a tenant's stack, so no cluster would ever complete.",
            "Give it the role admin, or let it pass context_is_admin in Heat's policy.",
        )


def tenant_session(service: Any) -> Any:
    """Return a session from the OS_* variables, or None if they are not set."""
    if not os.environ.get("OS_AUTH_URL"):
        return None
    parser = argparse.ArgumentParser()
    loading.register_auth_argparse_arguments(parser, [], default="password")
    plugin = loading.load_auth_from_argparse_arguments(parser.parse_args([]))
    session = sessions.Session(plugin, verify=service.verify, timeout=SECONDS)
    session.get_token()
    return session


@contextlib.contextmanager
def _probe(heat: Heat) -> Iterator[StackState]:
    request = Stack(f"k8s-containerized-check-{uuid.uuid4().hex[:8]}", 5, json.dumps(TEMPLATE))
    stack_id = heat.create(request, "check")
    try:
        yield _wait(heat, stack_id, lambda _: True)
    finally:
        heat.delete(stack_id)


def _report(heat: Heat, made: StackState, service: Any) -> None:
    def has_handle(stack: StackState) -> bool:
        return ("handle", "CREATE_COMPLETE") in [(r.name, r.status) for r in heat.resources(stack)]

    _wait(heat, made.id, has_handle)
    login = heat.attribute(made, "handle", "signal")
    login = json.loads(login) if isinstance(login, str) else login
    plugin = v3.Password(
        Cloud(service).keystone_url(magnum_api.interface()),
        **{name: login[name] for name in ("user_id", "password", "project_id")},
    )
    node = sessions.Session(plugin, verify=service.verify, timeout=SECONDS)
    magnum_api.heat(node).signal(made, "handle", {"id": "check", "status": "SUCCESS"})
    _wait(heat, made.id, lambda stack: stack.state == "COMPLETE")


def _wait(heat: Heat, stack_id: str, condition: Callable[[StackState], bool]) -> StackState:
    deadline = time.monotonic() + SECONDS + 10
    while time.monotonic() < deadline:
        stack = heat.get(stack_id)
        if stack and stack.state == "FAILED":
            raise DriverError(stack.reason)
        if stack and condition(stack):
            return stack
        time.sleep(0.5)
    raise DriverError("Heat's engine did not finish the stack in time.")
