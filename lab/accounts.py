"""Logging in to the lab's Keystone."""

import functools
from dataclasses import dataclass
from typing import Any

from lab import catalog, layout


@dataclass(frozen=True)
class Account:
    user: str
    project: str

    def login(self, interface: str = "public") -> dict[str, str]:
        """Return the credentials, under the names that keystoneauth and OS_* variables use."""
        return {
            "auth_url": catalog.listed(f"{layout.KEYSTONE}/v3", interface),
            "username": self.user,
            "password": layout.PASSWORD,
            "project_name": self.project,
            "user_domain_name": "Default",
            "project_domain_name": "Default",
        }


ADMIN = Account("admin", "admin")
MEMBER = Account("demo", "demo")
# The demo user, in a project with raised quotas. The project `demo` keeps the default quotas.
LARGE = Account("demo", "large")
# The account of every service except Heat and Magnum.
CLOUD = Account("cloud", "service")
HEAT = Account("heat", "service")
MAGNUM = Account("magnum", "service")
HEAT_DOMAIN = "heat"
HEAT_DOMAIN_ADMIN = "heat_domain_admin"
AUTOSCALER_DOMAIN = "autoscalers"
# Before Magnum 23, Magnum creates a trustee user here for each cluster, whatever the driver.
TRUSTEE_DOMAIN = "magnum"
TRUSTEE_DOMAIN_ADMIN = "magnum_domain_admin"


@functools.cache
def session(account: Account = MEMBER) -> Any:
    # Imported late, because `tools/lab exec` needs only the names and should start quickly.
    from keystoneauth1 import loading, session

    plugin = loading.get_plugin_loader("v3password").load_from_options(**account.login())
    return session.Session(plugin, timeout=120, verify=catalog.ca_file() or True)
