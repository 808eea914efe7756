"""The label kubelet_config: the fields of kubelet's configuration that a tenant may set.

kubelet only logs a field that it does not know, so the driver refuses one.
"""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable
from typing import Any

from k8s_containerized_driver.spec import values

Check = Callable[[Any], object]


def _of_type(kind: type) -> Check:
    return lambda value: type(value) is kind


def _map_of(kind: type) -> Check:
    return lambda value: type(value) is dict and all(map(_of_type(kind), value.values()))


def _is_duration(value: object) -> object:
    return isinstance(value, str) and re.fullmatch(r"([0-9]+(\.[0-9]+)?(ms|s|m|h))+|0", value)


def _is_list_of_texts(value: object) -> bool:
    return isinstance(value, list) and all(map(_of_type(str), value))


# Each group of fields has the description of its type, and a check.
TYPES: dict[tuple[str, Check], str] = {
    ("a whole number", _of_type(int)): """
        containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS
        evictionMaxPodGracePeriod imageGCHighThresholdPercent imageGCLowThresholdPercent
        kubeAPIBurst kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods nodeStatusMaxImages
        podPidsLimit podsPerCore registryBurst registryPullQPS""",
    ("true or false", _of_type(bool)): """
        cpuCFSQuota enableProfilingHandler protectKernelDefaults seccompDefault
        serializeImagePulls singleProcessOOMKill""",
    ("a string", _of_type(str)): """
        containerLogMaxSize cpuManagerPolicy reservedSystemCPUs tlsMinVersion
        topologyManagerPolicy topologyManagerScope""",
    ('a duration, such as "90s"', _is_duration): """
        containerLogMonitorInterval cpuManagerReconcilePeriod evictionPressureTransitionPeriod
        imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency nodeStatusUpdateFrequency
        runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
        streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod""",
    ("a list of strings", _is_list_of_texts): "allowedUnsafeSysctls tlsCipherSuites",
    ("an object of strings", _map_of(str)): """
        cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft
        evictionSoftGracePeriod kubeReserved memorySwap systemReserved
        topologyManagerPolicyOptions""",
}
FIELDS = {name: kind for kind, names in TYPES.items() for name in names.split()}


def _parse(text: str) -> str:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise ValueError('expected a JSON object, such as {"maxPods": 50}')
    for name, value in fields.items():
        if name not in FIELDS:
            meant = difflib.get_close_matches(name, FIELDS, 1, 0.8)
            hint = f"did you mean {meant[0]}" if meant else "the manual lists those that it takes"
            raise ValueError(f"the driver does not take the field {name[:60]!a}; {hint}")
        described, check = FIELDS[name]
        if not check(value):
            raise ValueError(f"the field {name} must be {described}")
    return json.dumps(fields, sort_keys=True, separators=(",", ":"))


KIND = values.Kind("JSON object", _parse, takes_commas=True)
