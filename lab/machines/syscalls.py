"""The Linux system calls that Python 3.11 has no wrapper for."""

import ctypes
import os
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWCGROUP = 0x02000000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_RDONLY = 0x1
MS_RESTRICTED = 0xE  # nosuid, nodev, noexec
MS_REMOUNT = 0x20
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 1 << 18
MS_SHARED = 1 << 20

# The system call numbers of x86-64, the only architecture that lab.host accepts.
_PIVOT_ROOT, _OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 155, 428, 429, 442
_AT_FDCWD, _AT_EMPTY_PATH = -100, 0x1000
_OPEN_TREE_CLONE, _MOVE_MOUNT_F_EMPTY_PATH, _MNT_DETACH = 1, 4, 2
_MOUNT_ATTR_RDONLY, _MOUNT_ATTR_IDMAP = 0x1, 0x100000

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(what: str, result: int) -> int:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{what}: {os.strerror(code)}")
    return result


def unshare(flags: int) -> None:
    _checked("unshare", _libc.unshare(flags))


def join_network(namespace: Path) -> None:
    with namespace.open() as handle:
        _checked("setns", _libc.setns(handle.fileno(), CLONE_NEWNET))


def mount(
    source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = ""
) -> None:
    words = [os.fsencode(word) for word in (source, target, kind)]
    _checked(f"mount {target}", _libc.mount(*words, ctypes.c_ulong(flags), options.encode()))


def mount_with_shifted_owners(source: Path, target: str, user_namespace: Path) -> None:
    """Mount `source` read-only and ID-mapped, so that the namespace's root owns root's files."""
    tree = _libc.syscall(_OPEN_TREE, _AT_FDCWD, os.fsencode(source), _OPEN_TREE_CLONE)
    _checked("open_tree", tree)
    with user_namespace.open() as handle:
        wanted = _MOUNT_ATTR_RDONLY | _MOUNT_ATTR_IDMAP
        attributes = (ctypes.c_uint64 * 4)(wanted, 0, 0, handle.fileno())
        size = ctypes.c_size_t(ctypes.sizeof(attributes))
        result = _libc.syscall(_MOUNT_SETATTR, tree, b"", _AT_EMPTY_PATH, attributes, size)
        _checked("ID-mapped mount", result)
    destination = os.fsencode(target)
    result = _libc.syscall(_MOVE_MOUNT, tree, b"", _AT_FDCWD, destination, _MOVE_MOUNT_F_EMPTY_PATH)
    _checked("move_mount", result)
    os.close(tree)


def make_current_directory_the_root() -> None:
    _checked("pivot_root", _libc.syscall(_PIVOT_ROOT, b".", b"."))
    _checked("umount the old root", _libc.umount2(b".", _MNT_DETACH))
    os.chdir("/")
