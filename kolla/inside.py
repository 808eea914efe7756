"""The steps of tools/install-in-containers that run inside a container, with its Python.

Each install has its own directory, and one .pth file selects the active install. So pip never
changes Magnum's packages, and a rollback restores one small file, which the container engine can
copy even into a container that no longer starts.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

DISTRIBUTION = "k8s-containerized-driver"
INSTALLS = Path(sys.prefix, "k8s-containerized")
SWITCH = Path(sysconfig.get_path("purelib"), "k8s-containerized.pth")
COMMAND = Path(sysconfig.get_path("scripts"), "k8s-containerized")


class Failure(Exception):
    """An error that is shown without a traceback."""


def pip(purpose: str, *arguments: object) -> None:
    command = [sys.executable, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check"]
    done = subprocess.run(
        [*command, "--no-input", "--retries=1", *map(str, arguments)],
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if done.returncode:
        ending = "\n".join(done.stdout.strip().splitlines()[-20:])
        raise Failure(f"{ending}\npip could not {purpose}")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def installed_versions() -> dict[str, str]:
    versions: dict[str, str] = {}
    for each in metadata.distributions():
        # If two distributions have the same name, Python imports the first.
        if name := each.metadata["Name"]:
            versions.setdefault(canonical(name), each.version)
    return versions


def active() -> Path | None:
    chosen = SWITCH.read_text() if SWITCH.exists() else ""
    return next((each for each in INSTALLS.glob("*") if f"{each}/" in chosen), None)


def build_wheel(checkout: Path, index: list[str]) -> Path:
    build = ("wheel", "--no-deps", "--wheel-dir", checkout / "dist", *index, checkout)
    purpose = "build a wheel from the checkout. Build one elsewhere, and give it with --wheel."
    try:
        # Kolla's images have pbr and setuptools, so this needs no package index.
        pip(purpose, *build, "--no-build-isolation")
    except Failure:
        pip(purpose, *build)
    return next((checkout / "dist").glob("*.whl"))


def missing_dependencies(wheel: Path, index: list[str], scratch: Path) -> list[str]:
    versions = installed_versions()
    if [int(part) for part in re.findall(r"\d+", versions.get("pip", "0"))[:2]] < [22, 2]:
        raise Failure(f"{sys.executable} needs pip 22.2 or later: {versions.get('pip', 'none')}.")
    versions.pop(DISTRIBUTION, None)
    pins, report = scratch / "pins.txt", scratch / "report.json"
    # Some packages from Linux distributions have versions that pip cannot parse.
    readable = {n: v for n, v in versions.items() if re.fullmatch(r"\d[\w.!+]*", v)}
    pins.write_text("".join(f"{name}==={version}\n" for name, version in readable.items()))
    pip(
        "resolve the driver's dependencies without changing the container's packages. If a "
        "package is missing and no index can be reached, give --dependencies DIR; if one is too "
        "old, use a newer image.",
        *("install", "--dry-run", "--report", report, "--constraint", pins, *index, wheel),
    )
    plan = [each["metadata"] for each in json.loads(report.read_text())["install"]]
    wanted = {canonical(each["name"]): each["version"] for each in plan}
    wanted.pop(DISTRIBUTION, None)
    if changed := sorted(wanted.keys() & versions.keys()):
        raise Failure(f"The driver needs other versions of {', '.join(changed)}.")
    return [f"{name}=={version}" for name, version in sorted(wanted.items())]


def prepare(name: str) -> None:
    """Install the driver into a new directory, without activating it."""
    # Standard input is a tar of checkout/ or wheel/, and optionally dependencies/.
    install = INSTALLS / name
    install.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(scratch)
        offline = scratch / "dependencies"
        index = ["--no-index", f"--find-links={offline}"] if offline.exists() else []
        wheel = next(scratch.glob("wheel/*"), None) or build_wheel(scratch / "checkout", index)
        missing = missing_dependencies(wheel, index, scratch)
        unpack = ("install", "--no-deps", "--target")
        if missing:
            print(f"adding {', '.join(missing)}")
            pip("fetch what is missing.", *unpack, install / "dependencies", *index, *missing)
        pip(f"unpack {wheel.name}.", *unpack, install / "driver", "--no-index", wheel)
    # pip treated the previous install's dependencies as present, but that install will be removed.
    if (earlier := active()) and (earlier / "dependencies").exists():
        shutil.copytree(earlier / "dependencies", install / "dependencies", dirs_exist_ok=True)


def check(name: str, when: str) -> None:
    """Load the driver as Magnum does, with the container's magnum.conf."""
    install = INSTALLS / name
    if when == "before":
        sys.path.insert(0, str(install / "driver"))
        sys.path.append(str(install / "dependencies"))
    # Hide the deprecation warnings of OpenStack's libraries, which would obscure the result.
    warnings.showwarning = lambda *_: None
    import magnum.conf
    from magnum.drivers.common.driver import Driver

    # Every release of the driver has these two modules, so an older wheel can be installed too.
    from k8s_containerized_driver.cli.preflight import findings, settings

    magnum.conf.CONF([], project="magnum")
    if failures := [each for each in settings.driver() if each.level == findings.FAIL]:
        raise Failure("\n".join(f"{f.text}\nRemedy: {f.remedy}" for f in failures))
    driver = Driver.get_driver("vm", "k8s-containerized", "kubernetes")
    source = Path(str(sys.modules[type(driver).__module__].__file__))
    if install not in source.parents:
        raise Failure(f"Magnum takes the driver from {source}, and not from {install}.")
    verb = "can load" if when == "before" else "loads"
    print(f"Magnum {metadata.version('magnum')} {verb} the driver {metadata.version(DISTRIBUTION)}")


def switch(name: str = "") -> None:
    """Activate the named install. With no name, restore the packages of the container's image."""
    lines = []
    if name:
        if not (INSTALLS / name).is_dir():
            raise Failure(f"{INSTALLS / name} is gone. Is another install running?")
        driver = repr(str(INSTALLS / name / "driver"))
        # The driver takes priority over a copy in the image. Magnum's packages take priority over
        # the added dependencies.
        lines = [
            f"import sys; {driver} in sys.path or sys.path.insert(0, {driver})\n",
            f"{INSTALLS / name / 'dependencies'}\n",
        ]
    draft = SWITCH.with_suffix(".draft")
    draft.write_text("".join(lines))
    draft.replace(SWITCH)


def tidy() -> None:
    """Remove every install except the active one."""
    keep = active()
    for install in INSTALLS.glob("*"):
        if install != keep:
            shutil.rmtree(install)
    if COMMAND.is_symlink() and INSTALLS in COMMAND.readlink().parents and not COMMAND.exists():
        COMMAND.unlink()
    if keep:
        # `podman cp` makes the container's user the file's owner, so restore root.
        os.chown(SWITCH, 0, 0)
        if not COMMAND.exists():
            COMMAND.symlink_to(keep / "driver/bin" / COMMAND.name)
    else:
        SWITCH.unlink(missing_ok=True)
        if INSTALLS.exists():
            INSTALLS.rmdir()


def show_switch() -> None:
    """Print the path of the .pth file, and then its content."""
    print(SWITCH)
    print(SWITCH.read_text() if active() else "", end="")


def show_own_driver() -> None:
    if version := installed_versions().get(DISTRIBUTION):
        print(f"keeps the driver {version} that its image or pip put there")


if __name__ == "__main__":
    os.umask(0o022)
    try:
        globals()[sys.argv[1]](*sys.argv[2:])
    except (Failure, OSError) as error:
        sys.exit(str(error))
