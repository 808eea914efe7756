"""Virtualenvs, through uv."""

import os
from pathlib import Path

from lab import layout
from lab.processes import run


def uv(*arguments: str | Path, **variables: str) -> None:
    environment = os.environ | variables | {"UV_CACHE_DIR": str(layout.DOWNLOADS / "uv")}
    run(layout.VENV / "bin/uv", *arguments, env=environment)


def create(venv: Path, interpreter: Path, *requirements: str) -> None:
    uv("venv", "--python", interpreter, venv)
    uv("pip", "install", "--python", venv, *requirements)
