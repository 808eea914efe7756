"""Installs the checkout's driver into a virtualenv, from a wheel."""

import shutil
from pathlib import Path

from lab import layout
from lab.build import python
from lab.build.cache import build_once, fingerprint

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


def install(venv: Path) -> None:
    built = build_once("driver", "Building the driver", [source_fingerprint()], _build)
    (wheel,) = built.glob("dist/*.whl")
    # A virtualenv that was made anew has lost the driver, whatever the stamp says.
    inputs: list[str | Path] = [wheel, str((venv / "pyvenv.cfg").stat().st_mtime_ns)]
    command = ("pip", "install", "--python", venv, "--reinstall-package=k8s-containerized-driver")
    build_once(
        f"driver-in-{venv.name}",
        "Installing the driver",
        inputs,
        lambda _: python.uv(*command, wheel),
    )


def _build(copy: Path) -> None:
    # From a copy, because setuptools leaves files behind and packs stale ones.
    for tree in SHIPPED_TREES:
        shutil.copytree(layout.CHECKOUT / tree, copy / tree)
    for name in (*SHIPPED_FILES, "README.rst", "LICENSE"):
        shutil.copy(layout.CHECKOUT / name, copy)
    python.uv("build", "--wheel", "--python", layout.VENV, copy, PBR_VERSION="0.0.0")
