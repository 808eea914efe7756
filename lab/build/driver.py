"""Installs the checkout's driver into the lab's virtualenv, from a wheel."""

import os
import shutil
from pathlib import Path

from lab import layout
from lab.build.cache import build_once, fingerprint
from lab.processes import run

SHIPPED_TREES = ("k8s_containerized_driver", "templates", "fragments")
SHIPPED_FILES = ("setup.cfg", "setup.py", "pyproject.toml", "requirements.txt")


def source_fingerprint() -> str:
    files = [layout.CHECKOUT / name for name in SHIPPED_FILES]
    for tree in SHIPPED_TREES:
        files += sorted(
            path
            for path in (layout.CHECKOUT / tree).rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        )
    return fingerprint([*files, *(str(path.relative_to(layout.CHECKOUT)) for path in files)])


def install() -> None:
    # A virtualenv that was made anew has lost the driver, whatever the stamp says.
    venv = str((layout.VENV / "pyvenv.cfg").stat().st_mtime_ns)
    build_once("driver", "Installing the driver", [source_fingerprint(), venv], _install)


def _install(copy: Path) -> None:
    # Built from a copy, because setuptools leaves files behind and packs stale ones.
    for tree in SHIPPED_TREES:
        shutil.copytree(layout.CHECKOUT / tree, copy / tree)
    for name in (*SHIPPED_FILES, "README.rst", "LICENSE"):
        shutil.copy(layout.CHECKOUT / name, copy)
    run(
        *(layout.VENV / "bin/uv", "pip", "install", "--python", layout.VENV),
        *("--cache-dir", layout.DOWNLOADS / "uv"),
        *("--reinstall-package", "k8s-containerized-driver", copy),
        env=os.environ | {"PBR_VERSION": "0.0.0"},
    )
