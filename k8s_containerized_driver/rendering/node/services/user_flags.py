"""Merges the flags of a *_options label into the driver's own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import admission
from k8s_containerized_driver.spec.options import flags, node

# Takes the driver's value and the user's values. The flag is passed once for each result.
Merge = Callable[[str, list[str]], list[str]]


def merged(own: Mapping[str, str], words: Iterable[str]) -> tuple[str, ...]:
    """Return the arguments of a service. A user's flag replaces ours, unless MERGES names it.

    Our values are templates. In a user's value a dollar sign is plain text.
    """
    options = flags.read(word.replace("$", "$$") for word in words)
    result = []
    for name, ours in own.items():
        if flags.Flag(name) in options.flags and name not in flags.SWITCHES:
            raise Refused(f"A *_options label gives --{name} no value. Write --{name}=VALUE.")
        values = options.values(name)
        if values and name in MERGES:
            values = MERGES[name](ours, values)
        result += [flags.Flag(name, value) for value in values or [ours]]
    for flag in options.flags:
        if flag.name == "disable-admission-plugins":
            result.append(flags.Flag(flag.name, _plugins("", [flag.value or ""])[0]))
        elif flag.name not in own:
            result.append(flag)
    return tuple(flag.word for flag in result)


def with_taints(
    words: Sequence[str], own: Sequence[Mapping[str, str]], on_master: bool
) -> tuple[str, ...]:
    """Add the node's own taints to --register-with-taints, which overrides the config file's."""
    name, options = "register-with-taints", flags.read(words)
    if not options.values(name):
        return tuple(words)
    taken = {(taint["key"], taint["effect"]) for taint in own}
    given = node.taints(options.last(name)) or ()
    added = [taint.as_object() for taint in given if (taint.key, taint.effect) not in taken]
    if on_master and any(taint["effect"] != "PreferNoSchedule" for taint in added):
        raise Refused(
            f"The label kubelet_options cannot have this --{name} for a whole cluster: CoreDNS "
            "could run on no node. Give the taints to a node group instead, with --node-taints."
        )
    value = ",".join(f"{t['key']}={t.get('value', '')}:{t['effect']}" for t in (*own, *added))
    return (*(flag.word for flag in options.flags if flag.name != name), f"--{name}={value}")


def _items(*values: str) -> list[str]:
    return list(dict.fromkeys(flags.split(",".join(values))))


def _added(ours: str, values: list[str]) -> list[str]:
    return [",".join(_items(ours, *values))]


def _authorizers(ours: str, values: list[str]) -> list[str]:
    """Merge the authorizers. The user's order applies only if that list includes all of ours."""
    given = _items(*values)
    return [",".join(given)] if set(given) >= set(_items(ours)) else _added(ours, values)


def _plugins(ours: str, values: list[str]) -> list[str]:
    return _added(ours, [admission.canonical(name) for name in _items(*values)])


def _node_labels(ours: str, values: list[str]) -> list[str]:
    labels = flags.pairs(",".join([ours, *values]))
    return [",".join(f"{key}={value}" for key, value in labels.items())]


def _ours_last(ours: str, values: list[str]) -> list[str]:
    return list(dict.fromkeys([*values, ours]))


# The flags in which the cluster needs the driver's value beside the user's.
MERGES: dict[str, Merge] = {
    "authorization-mode": _authorizers,
    "enable-admission-plugins": _plugins,
    "node-labels": _node_labels,
    # The first issuer goes into new tokens. Tokens of the others stay valid.
    "service-account-issuer": _ours_last,
    "service-account-key-file": _ours_last,
    "etcd-servers": _added,
    "kubelet-preferred-address-types": _added,
    "requestheader-allowed-names": _added,
    "requestheader-username-headers": _added,
    "requestheader-group-headers": _added,
    "requestheader-extra-headers-prefix": _added,
}
