"""From what Heat and the other services say to a sentence for status_reason."""

from __future__ import annotations

import re

from k8s_containerized_driver.spec import names

MAX_LENGTH = 1500
# Nova and Heat quote what they refuse, and user data holds keys.
SECRETS = re.compile(
    r"-----BEGIN.*?(-----END[^-]*-----|$)"
    r"|[A-Za-z0-9+/_=-]{120,}"
    r"|gAAAA[\w=-]+"
    r"|(?<=://)[^/\s@]+(?=@)"
    r"|(?<=password[\"']: [\"'])[^\"']*",
    re.DOTALL,
)
MEMBER_PATH = re.compile(
    r"resources\.(?:kube_master_(?P<master>\d+)|kube_minions\.resources\.(?P<worker>\d+))"
    r"(?:\.resources\.[\w-]+)?"
)


def tidy(text: str) -> str:
    """One line, of bounded length, with nothing in it that could be a secret."""
    line = " ".join(SECRETS.sub("[hidden]", text).split())
    return line if len(line) <= MAX_LENGTH else line[: MAX_LENGTH - 3] + "..."


def of_stack(heat_reason: str, prefix: str) -> str:
    """`prefix` is the start of the names of the stack's nodes."""
    # A node's own report needs nothing of Heat's around it.
    if report := re.search(r"WaitConditionFailure: .*?(Node \S+ failed.*)", heat_reason, re.DOTALL):
        return tidy(report[1])

    def node(path: re.Match[str]) -> str:
        if path["master"]:
            return f"node {names.master(prefix, path['master'])}"
        return f"node {names.worker(prefix, path['worker'])}"

    return tidy("Heat: " + MEMBER_PATH.sub(node, heat_reason))


def is_timeout(heat_reason: str) -> bool:
    return bool(re.search(r"WaitConditionTimeout|^Timed out|\w timed out$|aborted", heat_reason))


def of_timeout(awaited: list[str]) -> str:
    shown = ", ".join(awaited[:5]) + (f" and {len(awaited) - 5} more" if awaited[5:] else "")
    return (
        f"Timed out waiting for {shown}. A node that reports nothing has not booted, or cannot "
        "reach Keystone and Heat: `openstack console log show NODE` tells which."
    )
