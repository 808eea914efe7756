"""Creating virtualenvs and installing packages with uv."""

import os
from pathlib import Path

from lab import layout
from lab.build.cache import build_once
from lab.processes import run


def uv(*arguments: str | Path, **variables: str) -> None:
    environment = os.environ | variables | {"UV_CACHE_DIR": str(layout.DOWNLOADS / "uv")}
    run(layout.VENV / "bin/uv", *arguments, env=environment)


def create(venv: Path, interpreter: Path, *requirements: str) -> None:
    uv("venv", "--python", interpreter, venv)
    uv("pip", "install", "--python", venv, *requirements)


def identity(venv: Path) -> str:
    """Return a value that changes when the virtualenv is recreated and so loses its packages."""
    return str((venv / "pyvenv.cfg").stat().st_mtime_ns)


def install_real_services() -> None:
    files = (layout.SOURCE / "requirements.txt", layout.SOURCE / "real/requirements.txt")
    command = ("pip", "install", f"--python={layout.VENV}", *(f"-r{path}" for path in files))
    activity = "Installing Nova, Neutron, Glance and the other services"
    inputs: list[str | Path] = [*files, identity(layout.VENV)]
    build_once("services", activity, inputs, lambda _: uv(*command))
