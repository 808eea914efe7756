"""The container runtime of the images `node-containerd2` and `node-vm`."""

import shutil
from pathlib import Path

from lab.build import debian, programs


def install(root: Path) -> None:
    """Replace Debian's container runtime under `root` with containerd 2."""
    # containerd 2's own unit no longer raises the limit on open files, so remove that line.
    unit = "usr/lib/systemd/system/containerd.service"
    text = (debian.NODE_TREE / unit).read_text().replace("LimitNOFILE=infinity\n", "")
    for path, program in programs.containerd_2_runtime().items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, root / path)
    (root / unit).parent.mkdir(parents=True, exist_ok=True)
    (root / unit).write_text(text)
