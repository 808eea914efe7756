"""The accounts, endpoints and cluster templates that a new lab has."""

from keystoneclient.v3 import client

from lab import accounts, catalog, layout, options
from lab.build import images

# The image and the kube_tag of each cluster template.
TEMPLATES = {
    "k8s": ("node", images.KUBE_TAG),
    "k8s-previous": ("node", images.PREVIOUS_KUBE_TAG),
    "k8s-vm": ("node-vm", images.KUBE_TAG),
}


def identities() -> None:
    keystone = client.Client(session=accounts.session(accounts.ADMIN), interface="public")
    keystone.roles.create("heat_stack_user")
    roles = {role.name: role for role in keystone.roles.list()}
    names = ("service", "demo", "large")
    projects = {name: keystone.projects.create(name, "default") for name in names}
    members = (accounts.MEMBER, accounts.LARGE)
    all_accounts = (accounts.HEAT, accounts.MAGNUM, accounts.CLOUD, *members)
    users = {
        name: keystone.users.create(name, domain="default", password=layout.PASSWORD)
        for name in {account.user for account in all_accounts}
    }
    for account in all_accounts:
        holder = {"user": users[account.user], "project": projects[account.project]}
        for role in ("member",) if account in members else ("admin", "service"):
            keystone.roles.grant(roles[role], **holder)
    for name, admin in (
        (accounts.HEAT_DOMAIN, accounts.HEAT_DOMAIN_ADMIN),
        (accounts.TRUSTEE_DOMAIN, accounts.TRUSTEE_DOMAIN_ADMIN),
    ):
        domain = keystone.domains.create(name)
        user = keystone.users.create(admin, domain=domain, password=layout.PASSWORD)
        keystone.roles.grant(roles["admin"], user=user, domain=domain)
    keystone.domains.create(accounts.AUTOSCALER_DOMAIN)
    _endpoints(keystone)


def _endpoints(keystone: client.Client) -> None:
    """Create the endpoints of every service except Keystone, whose bootstrap created its own."""
    if has_other_region := options.current().tls:
        keystone.regions.create(catalog.OTHER_REGION)
    for name in catalog.services():
        service, url = (
            keystone.services.create(name, type=catalog.TYPES[name][0]),
            catalog.api(name),
        )
        for interface in catalog.INTERFACES:
            regions = {catalog.OTHER_REGION: catalog.DEAD_ENDPOINT} if has_other_region else {}
            for region, listed in (
                regions | {layout.REGION: catalog.listed(url, interface)}
            ).items():
                keystone.endpoints.create(service, listed, interface=interface, region=region)


def cluster_templates(account: accounts.Account) -> None:
    member = accounts.session(account)
    for name, (image, kube_tag) in TEMPLATES.items():
        template = {
            "name": name,
            "coe": "kubernetes",
            "image_id": image,
            "flavor_id": "m1.small",
            "master_flavor_id": "m1.small",
            "external_network_id": "public",
            "dns_nameserver": layout.CLOUD_ADDRESS,
            "network_driver": "flannel",
            "labels": {"kube_tag": kube_tag},
        }
        member.post(f"{layout.MAGNUM}/v1/clustertemplates", json=template)
