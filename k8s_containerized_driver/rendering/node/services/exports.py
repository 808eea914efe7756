"""Renders a Service as the /exports of an Atomic system container, for an image without them."""

from __future__ import annotations

import json

from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node.services.service import Mount, Service, directory

PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NO_DEVICES = ["nosuid", "nodev", "noexec"]
OWN_MOUNTS = [
    {"destination": "/proc", "type": "proc", "source": "proc", "options": NO_DEVICES},
    {"destination": "/sys", "type": "sysfs", "source": "sysfs", "options": [*NO_DEVICES, "ro"]},
    {"destination": "/run", "type": "tmpfs", "source": "tmpfs", "options": NO_DEVICES},
]
DEV = {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "mode=755"]}
TMP = {"destination": "/tmp", "type": "tmpfs", "source": "tmpfs", "options": ["nosuid", "nodev"]}
# These lines give no mode, so systemd-tmpfiles does not change a path that exists.
TMPFILES = {"directory": "d {}", "file": "f {}"}


def render(service: Service, ca_certificate: str) -> dict[str, str]:
    files = archive.under(directory(service.name), {"ca.crt": ca_certificate, **service.files})
    templates = [path for path, text in files.items() if "${" in text]
    made = [TMPFILES[mount.create].format(mount.source) for mount in service.mounts if mount.create]
    return {
        "manifest.json": assets.to_json({"version": "1.0", "installedFilesTemplate": templates}),
        # One line saves room in a worker's user data.
        "config.json.template": json.dumps(_runtime_spec(service), separators=(",", ":")) + "\n",
        "service.template": _unit(service),
        "tmpfiles.template": "".join(f"{line}\n" for line in made),
        **archive.under("hostfs", files),
    }


def _runtime_spec(service: Service) -> dict[str, object]:
    mounts = (
        Mount(directory(service.name)),
        Mount("/etc/hosts"),
        Mount("/etc/resolv.conf"),
        *service.mounts,
    )
    granted = [f"CAP_{name}" for name in service.capabilities]
    linux: dict[str, object] = {
        "cgroupsPath": "system.slice:system-container:${NAME}",
        "namespaces": [{"type": "mount"}],
    }
    if service.privileged:
        linux["resources"] = {"devices": [{"allow": True, "access": "rwm"}]}
    else:
        linux["namespaces"] = [{"type": kind} for kind in ("mount", "pid", "ipc")]
        linux["resources"] = {"devices": [{"allow": False, "access": "rwm"}]}
        linux["maskedPaths"] = ["/proc/kcore", "/proc/keys", "/sys/firmware"]
        linux["readonlyPaths"] = ["/proc/bus", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"]
    return {
        "ociVersion": "1.0.2",
        "root": {"path": "rootfs", "readonly": True},
        "process": {
            "args": service.command,
            "env": [PATH, *service.environment],
            "cwd": "/",
            "user": {"uid": service.user, "gid": service.user},
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), granted),
            "noNewPrivileges": not service.privileged,
        },
        "mounts": [*([] if service.privileged else OWN_MOUNTS), DEV, TMP, *map(_bind, mounts)],
        "linux": linux,
    }


def _bind(mount: Mount) -> dict[str, object]:
    return {
        "destination": mount.source,
        "type": "bind",
        "source": mount.source,
        "options": ["rbind", "rprivate", "rw" if mount.writable else "ro"],
    }


def _unit(service: Service) -> str:
    needed = " ".join(service.requires)
    commands = (*service.before_start, "${EXEC_STARTPRE}")
    before_start = "\n".join(f"ExecStartPre={command}" for command in commands)
    # No ExecStop: runc passes systemd's signal on, and a second would cut a clean stop short.
    return f"""\
[Unit]
Description=${{NAME}} system container
Wants=network-online.target {needed}
After=network-online.target {needed}
StartLimitIntervalSec=0

[Service]
WorkingDirectory=${{DESTDIR}}
{before_start}
ExecStart=${{EXEC_START}}
ExecStopPost=${{EXEC_STOPPOST}}
KillMode=mixed
OOMScoreAdjust=-999
Restart=always
RestartSec=2
TimeoutStopSec={service.stop_seconds}

[Install]
WantedBy=multi-user.target
"""
