"""Finds the flags that a *_options label may not have. No message shows a flag's value."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from k8s_containerized_driver.spec import admission
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.options import control_plane, flags, node, rules

RULES: dict[str, Callable[[Labels], rules.Rules]] = {
    "kubeapi_options": control_plane.api_server,
    "kubecontroller_options": control_plane.controller_manager,
    "kubescheduler_options": control_plane.scheduler,
    "kubelet_options": node.kubelet,
    "kubeproxy_options": node.kube_proxy,
}
EVERY_SERVICE = {
    "help": rules.EXITS,
    "version": rules.EXITS,
    "v": rules.Rule(str.isdecimal, "the log level is a number. Write it as in --v=2"),
}
# The API server exits if one of these authorization modes lacks its file.
AUTHORIZER_FILES = {
    "Webhook": "authorization-webhook-config-file",
    "ABAC": "authorization-policy-file",
}


def problems(labels: Labels) -> Iterator[tuple[str, str]]:
    """Yield a label's name, and the rest of a sentence that starts with that name."""
    for name, rules_of in RULES.items():
        options = flags.read(getattr(labels, name))
        limits = rules_of(labels) | EVERY_SERVICE
        for problem in (*_syntax_problems(options, limits), *_rule_problems(options, limits)):
            yield name, problem
    api = flags.read(labels.kubeapi_options)
    for mode, needed in AUTHORIZER_FILES.items():
        if mode in api.items("authorization-mode") and not api.last(needed):
            yield "kubeapi_options", f"has an --authorization-mode that needs --{needed}. Add it"
    issuer = api.last("oidc-issuer-url", labels.oidc_issuer_url or "")
    if bool(issuer) != bool(api.last("oidc-client-id", labels.oidc_client_id or "")):
        yield (
            "kubeapi_options",
            "leaves only one of --oidc-issuer-url and --oidc-client-id set. "
            "Give both, or set the labels oidc_issuer_url and oidc_client_id instead",
        )
    yield from plugin_problems(labels)


def plugin_problems(labels: Labels) -> Iterator[tuple[str, str]]:
    """Yield the label and the problem for each admission plugin that cannot be set as asked."""
    api = flags.read(labels.kubeapi_options)
    has_config = bool(api.last("admission-control-config-file"))
    enabled = [*labels.admission_control_list, *api.items("enable-admission-plugins")]

    def cannot_enable(plugin: str) -> str | None:
        return admission.why_not_enabled(plugin, labels.kube_tag, has_config)

    def cannot_disable(plugin: str) -> str | None:
        if labels.pod_security_level and admission.canonical(plugin) == "PodSecurity":
            return "the label pod_security_level needs it"
        return admission.why_not_disabled(plugin, labels.kube_tag, enabled)

    for plugin in labels.admission_control_list:
        if reason := cannot_enable(plugin):
            yield "admission_control_list", f"cannot have {plugin[:60]}: {reason}"
    for flag, cannot in (
        ("enable-admission-plugins", cannot_enable),
        ("disable-admission-plugins", cannot_disable),
    ):
        for number, plugin in enumerate(api.items(flag), 1):
            if reason := cannot(plugin):
                yield "kubeapi_options", f"cannot have plugin {number} of --{flag}: {reason}"


def leader_election_problems(labels: Labels, masters: int) -> Iterator[str]:
    """Yield a sentence for each label that turns off leader election among several masters."""
    for name in ("kubecontroller_options", "kubescheduler_options"):
        value = flags.read(getattr(labels, name)).last("leader-elect", "true")
        if masters > 1 and flags.BOOLEANS.get(value) is False:
            yield (
                f"The label {name} turns off --leader-elect, which makes all {masters} masters "
                "act at once on the same objects. Remove the flag."
            )


def _syntax_problems(options: flags.Options, limits: rules.Rules) -> Iterator[str]:
    for mistake in options.mistakes:
        yield f"is not valid: {mistake}"
    for flag in options.flags:
        if flag.value and re.search(r",--[a-z]", flag.value):
            yield f"has a comma between --{flag.name} and the next flag. Separate flags with spaces"
        elif flag.name in flags.SWITCHES:
            if flag.value is not None and flag.value not in flags.BOOLEANS:
                yield f"gives --{flag.name} a value that is not valid. Write true or false"
        elif flag.value is None and flag.name in limits and limits[flag.name].allows(""):
            yield f"gives --{flag.name} no value. Write --{flag.name}=VALUE"


def _rule_problems(options: flags.Options, limits: rules.Rules) -> Iterator[str]:
    for name in dict.fromkeys(flag.name for flag in options.flags if flag.name in limits):
        rule, values = limits[name], options.values(name)
        if not all(map(rule.allows, [",".join(values)] if rule.is_list else values)):
            yield f"cannot have this --{name}: {rule.advice}"
