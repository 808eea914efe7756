"""Parsing labels, as people type them, into the typed Labels."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import backups, foreign_labels, images, releases, values
from k8s_containerized_driver.spec.labels import DECLARED, FOR_NEW_CLUSTERS, Labels
from k8s_containerized_driver.spec.options import checks

MAX_LABELS = 200
MAX_NAME_LENGTH = 255
MAX_VALUE_LENGTH = 4096
NEAR_MISS = 0.85
# A cluster inherits these from its template even without --merge-labels. Nobody means to fall
# back to a built-in version, to a public registry or to a more open cluster.
INHERITED = (
    *("kube_tag", "container_infra_prefix", "image_digests"),
    *("master_lb_allowed_cidrs", "master_lb_floating_ip_enabled", "admission_control_list"),
    *("selinux_mode", "pod_security_level", "registry_logins", "pod_network"),
)
ZONES = {"availability_zone", "availability_zones"}
QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")
CLIENT_RULE = (
    "The client splits a lone --labels at its commas, but not when there are several, "
    "and it joins repeated names: give each label once, in a --labels of its own."
)


@dataclass(frozen=True)
class Parsed:
    labels: Labels
    warnings: tuple[str, ...]


def split_flags(flags: Sequence[str]) -> dict[str, str]:
    """Read --labels flags by the rules of `openstack coe`."""
    if len(flags) == 1 and flags[0].count("=") > 1:
        flags = re.split("[,;]", flags[0])
    found: dict[str, list[str]] = {}
    for flag in flags:
        name, equals, value = flag.partition("=")
        if not equals:
            raise Refused(f"--labels takes NAME=VALUE, not {_shown(flag)}. {CLIENT_RULE}")
        found.setdefault(name, []).append(value)
    return {name: ",".join(parts) for name, parts in found.items()}


def parse(
    given: Mapping[str, str],
    parent: Mapping[str, str] | None = None,
    defaults: Mapping[str, str] | None = None,
    in_use: Collection[str] = (),
    stored: Mapping[str, str] | None = None,
) -> Parsed:
    """Return the checked labels, and the warnings about them.

    `parent` holds the labels that `given` may have replaced. `defaults` are the operator's.

    `in_use` names the labels that a cluster already runs with. A flag or a plugin in one of those
    gets a warning and not a refusal, so that a stricter driver never blocks an older cluster.

    `stored` holds the labels that the cluster already has. If this driver's parser is stricter
    than the one that took them, a bad value among them is ignored with a warning.
    """
    own, inherited = tidy(given), tidy(parent or {})
    accepted = {name for name, text in tidy(stored or {}).items() if own.get(name) == text}
    warnings = []
    if dropped := sorted(inherited.keys() & DECLARED.keys() - own.keys() - set(INHERITED)):
        warnings.append(f"The template's {', '.join(dropped)} did not apply: use --merge-labels.")
    own = with_inherited(own, inherited)
    defaults = _not_replaced(tidy(defaults or {}), own)
    for name, text in (defaults | own).items():
        if name not in accepted:
            _refuse_swallowed_label(name, text)
    warnings += _ignored({n: text for n, text in own.items() if n not in DECLARED})

    fields = {
        name: parse_value(name, text, f"The operator's option default_{name}")
        for name, text in defaults.items()
    }
    for name in filter(DECLARED.__contains__, own):
        try:
            fields[name] = parse_value(name, own[name])
        except Refused as error:
            if name not in accepted or name in INHERITED:
                raise
            warnings.append(f"{error} It is ignored, because the cluster already has it.")
    if fields.get("oidc_enabled") is False:
        fields |= {"oidc_issuer_url": None, "oidc_client_id": None}
    if fields.get("pod_network") == "none":
        if fields.get("network_policy_enabled") and "network_policy_enabled" in own:
            raise Refused(
                "The label network_policy_enabled needs flannel, but pod_network is none. "
                "Remove it, and install a CNI plugin that enforces policies."
            )
        fields["network_policy_enabled"] = False
    if fields.get("volume_snapshots_enabled") and not fields.get("cinder_csi_enabled"):
        if "volume_snapshots_enabled" in own:
            raise Refused("The label volume_snapshots_enabled needs cinder_csi_enabled.")
        fields["volume_snapshots_enabled"] = False
    labels = Labels(**fields)
    if labels.availability_zone and labels.availability_zones:
        raise Refused("The labels availability_zone and availability_zones exclude each other.")
    if labels.oidc_enabled and not labels.oidc_issuer_url:
        warnings.append("oidc_enabled has no effect without oidc_issuer_url and oidc_client_id.")
    if "-" in labels.kube_tag and not labels.container_infra_prefix and "kube_tag" not in in_use:
        raise Refused(
            f"The label kube_tag is {labels.kube_tag}, but the public images have no suffix. "
            f"Use {labels.kube_tag.partition('-')[0]}, or set container_infra_prefix."
        )
    if bool(labels.oidc_issuer_url) != bool(labels.oidc_client_id):
        raise Refused("The labels oidc_issuer_url and oidc_client_id go together. Give both.")
    for name, (login, cannot) in foreign_labels.LOGIN_SAFEGUARDS.items():
        if name in own and getattr(labels, login):
            raise Refused(f"The label {name} cannot be honoured: {cannot}. Remove it.")
    for name, problem in checks.problems(labels):
        subject = f"The label {name}" if name in own else f"The operator's option default_{name}"
        if name not in in_use:
            raise Refused(f"{subject} {problem}.")
        warnings.append(f"{subject} {problem}. It is accepted only because the cluster has it.")
    backups.check(labels)
    # This refuses bad image pins now, before anything is made.
    images.every(labels)
    if not releases.of(labels.kube_tag).booted:
        warnings.append(
            f"The driver's tests do not boot the release of kube_tag {labels.kube_tag}."
        )
    return Parsed(labels, tuple(warnings))


def parse_running(
    given: Mapping[str, str],
    effective: Mapping[str, str],
    defaults: Mapping[str, str],
    stored: Mapping[str, str],
    template: Mapping[str, str] | None = None,
) -> Parsed:
    """Parse the labels of a running cluster, whose fixed labels keep their `effective` values.

    A value that the cluster has `stored` gets a warning in place of a refusal, unless the new
    `template` asks for it again.
    """
    fixed = {name: effective.get(name, "") for name, each in DECLARED.items() if each.fixed}
    defaults = {name: text for name, text in defaults.items() if name not in fixed}
    switches = {name: effective.get(name, "false") for name in FOR_NEW_CLUSTERS}
    labels = {**switches, **given, **fixed}
    asked = {name for name, text in tidy(template or {}).items() if labels.get(name) == text}
    kept = {name for name in DECLARED.keys() - asked if stored.get(name) == labels.get(name)}
    return parse(labels, None, defaults, kept, {**stored, **fixed})


def overridden(inherited: Mapping[str, str], own: Mapping[str, str]) -> dict[str, str]:
    """Return the labels of a cluster or a node group. Either label for zones replaces both."""
    return _not_replaced(tidy(inherited), own) | dict(own)


def _not_replaced(labels: Mapping[str, str], by: Mapping[str, str]) -> dict[str, str]:
    replaced = by.keys() | (ZONES if ZONES & by.keys() else set())
    return {name: text for name, text in labels.items() if name not in replaced}


def with_inherited(given: Mapping[str, str], template: Mapping[str, str]) -> dict[str, str]:
    """Return a cluster's labels plus the INHERITED labels of its template that it lacks."""
    return {name: text for name, text in tidy(template).items() if name in INHERITED} | dict(given)


def of_cluster(given: Mapping[str, str], template: Mapping[str, str]) -> dict[str, str]:
    """Normalize a new cluster's labels. Horizon and --merge-labels copy in the template's.

    The cluster's own label wins over such a copy, however each of the two is spelled.
    """
    copied = {name: text for name, text in given.items() if template.get(name) == text}
    return overridden(copied, tidy({n: text for n, text in given.items() if n not in copied}))


def without_horizons_private_api(labels: Mapping[str, str]) -> dict[str, str]:
    """Drop master_lb_floating_ip_enabled=false, for a cluster with floating IPs and no balancer.

    Horizon's default form sends false, even where it hides that field. The master has a floating IP
    anyway, so the label would close nothing. A template's or an operator's false still applies.
    """
    name = "master_lb_floating_ip_enabled"
    return {n: text for n, text in labels.items() if n != name or text.lower() not in values.FALSE}


def tidy(labels: Mapping[str, str]) -> dict[str, str]:
    """Normalize case, dashes, spaces, quotes and aliases. An empty value counts as no label."""
    if len(labels) > MAX_LABELS:
        raise Refused(f"There are {len(labels)} labels; the limit is {MAX_LABELS}.")
    found: dict[str, str] = {}
    for raw_name, raw_value in labels.items():
        if len(raw_name) > MAX_NAME_LENGTH or len(raw_value) > MAX_VALUE_LENGTH:
            raise Refused(
                f"The label {_shown(raw_name)} is too long: the limits are {MAX_NAME_LENGTH} "
                f"characters for a name and {MAX_VALUE_LENGTH} for a value."
            )
        name, value = _bare(raw_name).lower().replace("-", "_"), _bare(raw_value)
        name = foreign_labels.ALIASES.get(name, name)
        if value and found.setdefault(name, value) != value:
            raise Refused(f"The label {_shown(name)} is spelled in two ways, with two values.")
    return found


def _bare(text: str) -> str:
    text = text.replace("\ufeff", "").replace("\u00a0", " ").strip()
    if len(text) > 1 and text[0] + text[-1] in QUOTES and text[-1] not in text[1:-1]:
        return text[1:-1].strip()
    return text


def parse_value(name: str, text: str, subject: str = "") -> Any:
    subject = subject or f"The label {name}"
    kind = DECLARED[name].kind
    # Flags and URLs may hold passwords.
    shown = "not valid" if kind is values.FLAGS or "@" in text else _shown(text)
    if "," in text and not kind.takes_commas:
        raise Refused(f"{subject} is {shown}: it takes one value. {CLIENT_RULE}")
    try:
        if not re.sub(r"[\t\r\n]", "", text).isprintable():
            raise ValueError("it holds a character that cannot be printed")
        return kind.parse(text)
    except ValueError as error:
        raise Refused(f"{subject} is {shown}: {error}.") from None


def _refuse_swallowed_label(name: str, text: str) -> None:
    for inner in re.findall(r"[,;]\s*([\w-]+)\s*=", text):
        if inner.lower().replace("-", "_") in DECLARED:
            raise Refused(
                f"The value of label {_shown(name)} holds the label {inner}. {CLIENT_RULE}"
            )


def _ignored(foreign: Mapping[str, str]) -> list[str]:
    """Return warnings that name the ignored labels. A value may be a password, so none is shown."""
    by_reason: dict[str, list[str]] = {}
    for name, text in sorted(foreign.items()):
        if cannot := foreign_labels.SAFEGUARDS.get(name):
            raise Refused(f"The label {name} cannot be honoured: {cannot}. Remove it.")
        if foreign_labels.turns_off_what_is_absent(name, text):
            continue
        reason = foreign_labels.why_ignored(name)
        if not reason and (meant := difflib.get_close_matches(name, DECLARED, 1, NEAR_MISS)):
            raise Refused(f"There is no label {_shown(name)}. Did you mean {meant[0]}?")
        instead = foreign_labels.REPLACEMENTS.get(name)
        shown = f"{name} (use {instead})" if instead else _shown(name)
        by_reason.setdefault(reason or "unknown", []).append(shown)
    hints = {"unknown": " A lone --labels is split at every comma; give each label its own."}
    return [
        f"Labels ignored as {reason}: {', '.join(names)}.{hints.get(reason, '')}"
        for reason, names in sorted(by_reason.items())
    ]


def _shown(text: str) -> str:
    short = text if len(text) <= 60 else text[:57] + "..."
    return short if re.fullmatch(r"[\w./:-]+", short, re.ASCII) else ascii(short)
