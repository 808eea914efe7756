"""OpenTofu and its OpenStack provider, set up so that they call no registry."""

from pathlib import Path

from lab.build import conda, go
from lab.build.cache import build_once, stamp_of

OPENTOFU_VERSION = "1.11.5"
PROVIDER_VERSION = "3.4.0"
PROVIDER_MODULE = "github.com/terraform-provider-openstack/terraform-provider-openstack/v3"
PROVIDER_ADDRESS = "registry.opentofu.org/terraform-provider-openstack/openstack"


def program() -> Path:
    return conda.install("opentofu", f"opentofu =={OPENTOFU_VERSION}") / "tofu"


def provider_mirror() -> Path:
    """Return a filesystem mirror that holds the provider, for `tofu init -plugin-dir`."""

    def build(mirror: Path) -> None:
        directory = mirror / PROVIDER_ADDRESS / PROVIDER_VERSION / "linux_amd64"
        directory.mkdir(parents=True)
        go.install([PROVIDER_MODULE], f"v{PROVIDER_VERSION}", directory)

    activity = f"Installing the OpenStack provider {PROVIDER_VERSION} with Go"
    return build_once("openstack-provider", activity, [PROVIDER_VERSION], build)


def install() -> None:
    """Fetch both programs. Call it outside the lab's network, which has no route out."""
    program()
    provider_mirror()


def is_installed() -> bool:
    return bool(stamp_of("opentofu") and stamp_of("openstack-provider"))


if __name__ == "__main__":
    install()
