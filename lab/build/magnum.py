"""A virtualenv for each release of Magnum, with the driver in it."""

import sys
from dataclasses import dataclass
from pathlib import Path

from lab import layout
from lab.build import conda, driver, python
from lab.build.cache import build_once
from lab.options import NEWEST_MAGNUM
from lab.processes import LabError


@dataclass(frozen=True)
class Release:
    version: str
    # A Python version that Kolla's images of this release use. Empty means the lab's own Python.
    python: str = ""
    # The release date. No newer library is installed, which approximates the upper constraints.
    released: str = ""


RELEASES = {
    20: Release("20.0.2", "3.9", "2025-04-02"),
    21: Release("21.0.1", "3.12", "2025-10-01"),
    22: Release("22.0.0", "3.13", "2026-04-01"),
    NEWEST_MAGNUM: Release("23.0.0"),
}
WITH_MAGNUM = ("magnum-capi-helm", "PyMySQL")
FOR_UNIT_TESTS = ("hypothesis", "oslotest", "python-magnumclient", "stestr", "tomli")


def number(text: str) -> int:
    for major, release in RELEASES.items():
        if f"{release.version}.".startswith(text.strip().lower().removeprefix("v") + "."):
            return major
    versions = ", ".join(release.version for release in RELEASES.values())
    raise LabError(f"The lab has Magnum {versions}, and not {text}.")


def environment(major: int) -> Path:
    release, venv = RELEASES[major], layout.VENV
    if major != NEWEST_MAGNUM:
        interpreter = conda.install(f"python-{release.python}", f"python {release.python}.*")
        wanted = (
            *(f"magnum=={release.version}", *WITH_MAGNUM, *FOR_UNIT_TESTS),
            f"--exclude-newer={release.released}",
            "--exclude-newer-package=magnum=2100-01-01",
        )
        venv = build_once(
            f"magnum-{major}",
            f"Installing Magnum {release.version} on Python {release.python}",
            [release.python, *wanted],
            lambda directory: python.create(directory, interpreter / "python", *wanted),
        )
    driver.install(venv)
    return venv


if __name__ == "__main__":
    print(environment(number(sys.argv[1])))
