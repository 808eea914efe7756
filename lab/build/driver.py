"""Installs the driver into a virtualenv, from a wheel."""

import shutil
import tempfile
from pathlib import Path

from lab import layout
from lab.build import python
from lab.build.cache import build_once, fingerprint
from lab.processes import LabError, run

SHIPPED_TREES = ("k8s_containerized_driver", "templates", "fragments")
SHIPPED_FILES = ("setup.cfg", "setup.py", "pyproject.toml", "requirements.txt")


def source_fingerprint(source: Path = layout.CHECKOUT) -> str:
    files = [source / name for name in SHIPPED_FILES]
    for tree in SHIPPED_TREES:
        files += sorted(
            path
            for path in (source / tree).rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        )
    return fingerprint([*files, *(str(path.relative_to(source)) for path in files)])


def install(venv: Path, source: Path = layout.CHECKOUT) -> str:
    """Build and install the driver, and return the fingerprint of its source."""
    found = source_fingerprint(source)
    built = build_once("driver", "Building the driver", [found], lambda copy: _build(source, copy))
    (wheel,) = built.glob("dist/*.whl")
    command = ("pip", "install", "--python", venv, "--reinstall-package=k8s-containerized-driver")
    build_once(
        f"driver-in-{venv.name}",
        "Installing the driver",
        [wheel, python.identity(venv)],
        lambda _: python.uv(*command, wheel),
    )
    return found


def install_revision(venv: Path, revision: str) -> str:
    git = ("git", "-C", layout.CHECKOUT, "-c", f"safe.directory={layout.CHECKOUT}")
    with tempfile.TemporaryDirectory() as source:
        try:
            run(*git, "archive", f"--output={source}/all.tar", "--end-of-options", revision.strip())
        except LabError:
            raise LabError(f"The checkout has no git revision {revision!r}.") from None
        run("tar", "--extract", "--file=all.tar", cwd=source)
        if not all((Path(source) / name).exists() for name in SHIPPED_TREES + SHIPPED_FILES):
            raise LabError(f"The revision {revision} does not hold a whole driver.")
        return install(venv, Path(source))


def _build(source: Path, copy: Path) -> None:
    # Build from a copy, because setuptools leaves files behind and packages stale ones.
    for tree in SHIPPED_TREES:
        shutil.copytree(source / tree, copy / tree)
    for name in (*SHIPPED_FILES, "README.rst", "LICENSE"):
        shutil.copy(source / name, copy)
    python.uv("build", "--wheel", "--python", layout.VENV, copy, PBR_VERSION="0.0.0")
