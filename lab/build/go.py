"""Released Go programs, installed by name with `go install`."""

import os
from collections.abc import Sequence
from pathlib import Path

from lab import layout
from lab.build import conda
from lab.processes import run

# Nothing here is debugged, and the build is quicker without debugging information.
BUILD_FLAGS = (
    *("-trimpath", "-modcacherw", "-gcflags=all=-dwarf=false"),
    *("-ldflags=-s -w -extldflags=-static", "-tags=netgo,osusergo"),
)


def install(packages: Sequence[str], version: str, directory: Path, cgo: bool = False) -> None:
    """Install statically linked programs into the directory. The packages must share a module."""
    caches = layout.DOWNLOADS / "go"
    environment = os.environ | {
        "CC": "gcc",
        "CGO_ENABLED": str(int(cgo)),
        "GOBIN": str(directory),
        "GOCACHE": str(caches / "build"),
        # The compiler is much quicker when it collects its garbage less often.
        "GOGC": "400",
        "GOMODCACHE": str(caches / "modules"),
        "GOPATH": str(caches),
        "GOTOOLCHAIN": "local",
    }
    environment.pop("GOROOT", None)
    go = conda.install("go", "go-nocgo 1.26.*") / "go"
    wanted = [f"{package}@{version}" for package in packages]
    run(go, "install", *BUILD_FLAGS, *wanted, env=environment, cwd=directory)
