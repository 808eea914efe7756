"""Parses a *_options label the way that Kubernetes' programs parse their command lines."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

# The spellings that Go accepts.
BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}
# The boolean flags of the five programs. Every other flag may take the next word as its value.
SWITCHES = frozenset(
    """
    aggregator-reject-forwarding-redirect allocate-node-cidrs allow-privileged anonymous-auth
    audit-log-batch-throttle-enable audit-log-compress audit-log-truncate-enabled
    audit-webhook-batch-throttle-enable audit-webhook-truncate-enabled authentication-skip-lookup
    authentication-token-webhook authentication-tolerate-lookup-failure bind-address-hard-fail
    cgroups-per-qos cleanup configure-cloud-routes conntrack-tcp-be-liberal contention-profiling
    cpu-cfs-quota disable-attach-detach-reconcile-sync disable-force-detach-on-timeout
    disable-http2-serving emulation-forward-compatible enable-aggregator-routing
    enable-bootstrap-token-auth enable-controller-attach-detach enable-debugging-handlers
    enable-dynamic-provisioning enable-garbage-collector enable-hostpath-provisioner
    enable-leader-migration enable-load-reader enable-logs-handler enable-priority-and-fairness
    enable-server encryption-provider-config-automatic-reload exit-on-lock-contention
    experimental-allocatable-ignore-eviction fail-cgroupv1 fail-swap-on init-only
    iptables-localhost-nodeports ipvs-strict-arp kernel-memcg-notification leader-elect
    local-storage-capacity-isolation log-cadvisor-usage log-json-split-stream log-text-split-stream
    make-iptables-util-chains masquerade-all permit-address-sharing permit-port-sharing profiling
    protect-kernel-defaults register-node register-schedulable rotate-certificates
    rotate-server-certificates runonce runtime-config-emulation-forward-compatible seccomp-default
    serialize-image-pulls service-account-extend-token-expiration service-account-lookup
    shutdown-send-retry-after storage-driver-secure use-service-account-credentials watch-cache
    """.split()  # noqa: SIM905
)
_LONG = re.compile(r"--([A-Za-z0-9][A-Za-z0-9_.-]*)(?:=(.*))?", re.DOTALL)
_VERBOSITY = re.compile(r"-v(?:=?([0-9]+))?")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|ms|s|m|h)"


@dataclass(frozen=True)
class Flag:
    name: str
    # None for a flag that was given without a value.
    value: str | None = None

    @property
    def word(self) -> str:
        return f"--{self.name}" if self.value is None else f"--{self.name}={self.value}"


@dataclass(frozen=True)
class Options:
    flags: tuple[Flag, ...]
    # Each word that is not a flag or a value, described without its text, which may be a secret.
    mistakes: tuple[str, ...]

    def values(self, name: str) -> list[str]:
        """Return the flag's value for each time that it is given."""
        alone = "true" if name in SWITCHES else ""
        return [alone if f.value is None else f.value for f in self.flags if f.name == name]

    def last(self, name: str, default: str = "") -> str:
        """Return the value that applies, for a flag that takes one value."""
        return [default, *self.values(name)][-1]

    def items(self, name: str) -> list[str]:
        """Return all items, for a flag whose comma-separated values add up."""
        return [item for value in self.values(name) for item in split(value)]


def read(words: Iterable[str]) -> Options:
    flags: list[Flag] = []
    mistakes = []
    expects_value = False
    for number, word in enumerate(words, 1):
        if expects_value and _is_value_of(flags[-1], word):
            flags[-1], expects_value = Flag(flags[-1].name, word), False
        elif flag := _flag(word):
            flags.append(flag)
            expects_value = flag.value is None
        else:
            mistakes.append(f"word {number} {_mistake(word)}")
            expects_value = False
    return Options(tuple(flags), tuple(mistakes))


def split(value: str) -> list[str]:
    return [item.strip() for item in value.split(",") if item.strip()]


def pairs(value: str) -> dict[str, str]:
    """Read a list of KEY=VALUE, in which the last value of a key applies."""
    parts = (item.partition("=") for item in split(value))
    return {key.strip(): text.strip() for key, _, text in parts}


def seconds(value: str) -> float | None:
    """Read a Go duration, such as 1m30s. Return None if the value is not one."""
    if value != "0" and not re.fullmatch(f"(?:{_DURATION_PART})+", value):
        return None
    return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_DURATION_PART, value))


def _flag(word: str) -> Flag | None:
    if match := _LONG.fullmatch(word):
        return Flag(match[1].replace("_", "-"), match[2])
    if match := _VERBOSITY.fullmatch(word):
        return Flag("v", match[1])
    return Flag("help") if word == "-h" else None


def _is_value_of(flag: Flag, word: str) -> bool:
    if flag.name in SWITCHES:
        return word in BOOLEANS
    # A value may start with a dash, as -999 does, but -name=value is a mistyped flag.
    is_flag = _flag(word) or re.match(r"--|-[\w-]+=", word) or _has_unicode_dash(word[:2])
    return not is_flag


def _has_unicode_dash(text: str) -> bool:
    return any(c != "-" and (unicodedata.category(c) == "Pd" or c == "\u2212") for c in text)


def _mistake(word: str) -> str:
    if _has_unicode_dash(word.partition("=")[0]):
        return "has a dash that a word processor changed. Type each dash again as -"
    if word == "--":
        return "is --, which ends the flags. Remove it"
    if re.match(r"-[A-Za-z]", word):
        return "starts with one dash. Start a flag with two, as in --v=2"
    return "is not a flag. Write each flag as --NAME=VALUE, and quote a value that has spaces"
