"""Programs from conda-forge."""

import asyncio
import sys
from pathlib import Path

import rattler

from lab import layout
from lab.build.cache import build_once


def install(name: str, *specs: str) -> Path:
    """Return the bin directory of an environment that holds these packages."""

    def build(prefix: Path) -> None:
        asyncio.run(_install(prefix, specs))

    return build_once(name, f"Fetching {name} from conda-forge", specs, build) / "bin"


async def _install(prefix: Path, specs: tuple[str, ...]) -> None:
    downloads = layout.DOWNLOADS / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads, show_progress=False)


if __name__ == "__main__":
    print(install(*sys.argv[1:]))
