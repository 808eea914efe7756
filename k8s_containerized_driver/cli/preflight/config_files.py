"""Finds mistakes in magnum.conf that oslo.config accepts silently."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection
from pathlib import Path

from oslo_config import cfg

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight.findings import FAIL, WARN, Finding, Findings
from k8s_containerized_driver.rendering.node.definitions import DEFINITIONS
from k8s_containerized_driver.spec.label_parsing import NEAR_MISS

# The correct section for each of the driver's options, and for the Magnum options that affect it.
SECTIONS = {
    **{option.dest: conf.GROUP for option in conf.OPTIONS + conf.LABEL_DEFAULTS},
    **dict.fromkeys(("openstack_ca_file", "verify_ca", "disabled_drivers"), "drivers"),
    "nodes_affinity_policy": "cluster",
}
# Many sections have these options, and some sections register them only on first use.
COMMON_NAMES = ("region_name", "interface")
LIST_OPTIONS = ("cloud_init_distros", "ignition_distros", "credential_roles", "disabled_drivers")


def problems() -> Findings:
    """Yield the mistakes. No finding shows a value, because a line may contain a password."""
    directories = (Path(each).expanduser() for each in cfg.CONF.config_dirs)
    paths = [Path(each).expanduser() for each in cfg.CONF.config_file]
    for path in paths + [path for each in directories for path in sorted(each.glob("*.conf"))]:
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(str(path), sections).parse()
        for section, options in sections.items():
            for found in _section(section, options):
                yield Finding(found.level, f"In {path}, {found.text}", found.remedy)
    yield from _lists()


def _section(typed: str, options: dict[str, list[str]]) -> Findings:
    section = typed if typed == "DEFAULT" else typed.lower()
    if section != conf.GROUP and _resembles_driver_section(section):
        yield Finding(FAIL, f"nothing reads the section [{typed}].", f"Name it [{conf.GROUP}].")
        return
    for name, values in options.items():
        subject = f"[{typed}] {name}"
        if SECTIONS.get(name) == section:
            yield from _values(subject, values)
        elif remedy := _remedy_for_name(section, name):
            yield Finding(FAIL, f"nothing reads {subject}.", remedy)


def _resembles_driver_section(section: str) -> bool:
    return bool(re.search("containeri[sz]e", section) or _closest(section, [conf.GROUP]))


def _remedy_for_name(section: str, name: str) -> str | None:
    """Return how to correct an option's name, or None if it is Magnum's or another driver's."""
    if section != conf.GROUP:
        group = cfg.CONF.get(section) if section in cfg.CONF else None
        if name in COMMON_NAMES or (isinstance(group, cfg.CONF.GroupAttr) and name in group):
            return None
    normalized = _normalized(name)
    if section == conf.GROUP:
        exact = [each for each in (normalized, f"default_{normalized}") if each in SECTIONS]
        meant = exact[0] if exact else _closest(normalized, SECTIONS)
        if not (meant := meant or _closest(f"default_{normalized}", SECTIONS)):
            return "Remove it. etc/k8s-containerized.conf.sample lists the driver's options."
    elif normalized in SECTIONS:
        meant = normalized
    elif not (
        meant := _closest(normalized, [n for n, home in SECTIONS.items() if home == section])
    ):
        return None
    return f"Write it as {meant}, in the section [{SECTIONS[meant]}]."


def _values(subject: str, values: list[str]) -> Findings:
    if len(set(values)) > 1:
        text = f"{subject} has {len(values)} lines, and only the last one counts."
        yield Finding(WARN, text, "Keep one line. Separate the items of a list with commas.")
    if re.search(r"(^|\s)[#;]", values[-1]):
        text = f"the comment after {subject} is part of its value."
        yield Finding(FAIL, text, "Put the comment on a line of its own, with no indent.")
    if re.search(r"\n\w+ *=", values[-1]):
        text = f"the indented option below {subject} is part of its value."
        yield Finding(FAIL, text, "Remove the indent.")


def _lists() -> Findings:
    for name in LIST_OPTIONS:
        if any(re.search(r"""[\s;"'\[\]]""", item) for item in conf.read(name, SECTIONS[name])):
            text = f"An item of [{SECTIONS[name]}] {name} has spaces, quotes or brackets in it."
            yield Finding(FAIL, text, "Write bare names, with commas between them.")
    taken = dict.fromkeys(DEFINITIONS, "built into the driver")
    for name in ("ignition_distros", "cloud_init_distros"):
        for distro in dict.fromkeys(conf.read(name)):
            if distro in taken:
                text = f"{distro} in [{conf.GROUP}] {name} has no effect: it is {taken[distro]}."
                yield Finding(WARN, text, "List each added os_distro once.")
            taken.setdefault(distro, f"also in {name}")


def _normalized(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _closest(name: str, known: Collection[str]) -> str | None:
    return next(iter(difflib.get_close_matches(_normalized(name), known, 1, NEAR_MISS)), None)
