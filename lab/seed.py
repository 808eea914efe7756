"""The accounts, endpoints and cluster templates that a new lab has."""

from keystoneclient.v3 import client

from lab import accounts, layout
from lab.build import images

ENDPOINTS = {
    ("heat", "orchestration"): f"{layout.HEAT}/v1/%(project_id)s",
    ("magnum", "container-infra"): f"{layout.MAGNUM}/v1",
    ("nova", "compute"): f"{layout.STANDINS}/compute/v2.1",
    ("neutron", "network"): f"{layout.STANDINS}/network",
    ("cinder", "volumev3"): f"{layout.STANDINS}/volume/v3/%(project_id)s",
    ("octavia", "load-balancer"): f"{layout.STANDINS}/load-balancer",
    ("glance", "image"): f"{layout.STANDINS}/image",
}
TEMPLATES = {"k8s": images.KUBE_TAG, "k8s-previous": images.PREVIOUS_KUBE_TAG}


def identities() -> None:
    keystone = client.Client(session=accounts.session(accounts.ADMIN), interface="public")
    keystone.roles.create("heat_stack_user")
    roles = {role.name: role for role in keystone.roles.list()}
    projects = {name: keystone.projects.create(name, "default") for name in ("service", "demo")}
    for account, granted in (
        (accounts.HEAT, ("admin", "service")),
        (accounts.MAGNUM, ("admin", "service")),
        (accounts.MEMBER, ("member",)),
    ):
        user = keystone.users.create(account.user, domain="default", password=layout.PASSWORD)
        for role in granted:
            keystone.roles.grant(roles[role], user=user, project=projects[account.project])
    domain = keystone.domains.create(accounts.HEAT_DOMAIN)
    user = keystone.users.create(
        accounts.HEAT_DOMAIN_ADMIN, domain=domain, password=layout.PASSWORD
    )
    keystone.roles.grant(roles["admin"], user=user, domain=domain)
    for (name, kind), url in ENDPOINTS.items():
        service = keystone.services.create(name, type=kind)
        for interface in ("public", "internal"):
            keystone.endpoints.create(service, url, interface=interface, region=layout.REGION)


def cluster_templates() -> None:
    member = accounts.session(accounts.MEMBER)
    for name, kube_tag in TEMPLATES.items():
        template = {
            "name": name,
            "coe": "kubernetes",
            "image_id": "node",
            "flavor_id": "m1.small",
            "master_flavor_id": "m1.small",
            "external_network_id": "public",
            "dns_nameserver": layout.CLOUD_ADDRESS,
            "network_driver": "flannel",
            "labels": {"kube_tag": kube_tag},
        }
        member.post(f"{layout.MAGNUM}/v1/clustertemplates", json=template)
