# Reads an image's manifest.json, and prints the values for its templates.
# A later value overrides an earlier one.
{UUID: $uuid}
+ (.defaultValues // {} | map_values(tostring))
+ {
    RUN_DIRECTORY: "/run",
    STATE_DIRECTORY: "/var/lib",
    CONF_DIRECTORY: "/etc",
    PIDFILE: "/run/container-\($name).pid",
    RUNTIME: "runc",
    ATOMIC: "/usr/local/bin/system-container",
    ALL_PROCESS_CAPABILITIES: ("CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID
        SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER
        SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE
        SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN
        SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ" | [scan("\\S+") | "CAP_\(.)" | tojson] | join(","))
}
+ $given
| . + {
    NAME: $name,
    DESTDIR: $destdir,
    HOST_UID: "0",
    HOST_GID: "0",
    IMAGE_NAME: $image,
    IMAGE_ID: ($digest | ltrimstr("sha256:")),
    # A container has a scope of its own, and so can outlive its unit.
    EXEC_STARTPRE: "-runc delete --force \($name)",
    EXEC_START: "\($start)\(if $start | endswith("detach") then " --pid-file \(.PIDFILE)" else "" end) \($name)",
    EXEC_STOP: "-runc kill \($name)",
    EXEC_STOPPOST: "-runc delete --force \($name)"
}
