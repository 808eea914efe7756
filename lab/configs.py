"""The configuration files of the OpenStack services, the registries and the proxy."""

import configparser
import json

import bcrypt

from lab import accounts, catalog, databases, layout, options, tls
from lab.build import images, upstream_images
from lab.layout import config_of as path
from lab.real import configs as real
from lab.real.configs import Sections


def write_all() -> None:
    layout.CONFIGS.mkdir()
    settings = {"keystone": _keystone(), "heat": _heat(), "magnum": _magnum()}
    for name in options.current().real_services:
        settings[name] = real.sections(name, _service_login(accounts.CLOUD))
        settings[name]["keystone_authtoken"] = _token_check(accounts.CLOUD)
    for name, sections in settings.items():
        sections.setdefault("DEFAULT", {})["transport_url"] = "fake:/"
        sections["database"] = {"connection": databases.url(name)}
        sections["oslo_middleware"] = {"enable_proxy_headers_parsing": True}
        parser = configparser.RawConfigParser()
        parser.read_dict(sections)
        with path(name).open("w") as file:
            parser.write(file)
    _write_registries()
    address, port = layout.PROXY.split(":")
    path("proxy").write_text(
        f"Listen {address}\nPort {port}\nMaxClients 200\nBasicAuth {' '.join(layout.PROXY_LOGIN)}\n"
    )
    if options.current().tls:
        tls.write(path("tls"))


def _write_registries() -> None:
    user, password = layout.REGISTRY_LOGIN
    hashed = bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()
    (layout.CONFIGS / "htpasswd").write_text(f"{user}:{hashed}\n")
    login = {"auth": {"htpasswd": {"realm": "lab", "path": "/srv/etc/htpasswd"}}}
    for name, address, store, more in (
        ("registry", layout.REGISTRY, "registry", {}),
        ("spare-registry", layout.SPARE_REGISTRY, "spare-registry", {}),
        ("private-registry", layout.PRIVATE_REGISTRY, "registry", login),
    ):
        registry = {
            "version": "0.1",
            "log": {"level": "warn"},
            "storage": {"filesystem": {"rootdirectory": f"/srv/{store}"}},
            "http": {"addr": ":" + address.partition(":")[2]},
        }
        path(name).write_text(json.dumps(registry | more))


def _keystone() -> Sections:
    return {
        "fernet_tokens": {"key_repository": layout.CONFIGS / "fernet"},
        "fernet_receipts": {"key_repository": layout.CONFIGS / "fernet"},
        "credential": {"key_repository": layout.CONFIGS / "credential"},
        "identity": {"password_hash_rounds": 4},
        "cache": {"enabled": True, "backend": "dogpile.cache.memory"},
    }


def _ca_option(option: str) -> dict[str, object]:
    return {option: catalog.ca_file()} if catalog.ca_file() else {}


def _service_login(account: accounts.Account) -> dict[str, object]:
    return {"auth_type": "password", **account.login("internal"), **_ca_option("cafile")}


def _token_check(account: accounts.Account) -> dict[str, object]:
    where = {"interface": "internal", "www_authenticate_uri": account.login("internal")["auth_url"]}
    return _service_login(account) | where | {"region_name": layout.REGION}


def _client() -> dict[str, object]:
    return {"endpoint_type": "internalURL", "region_name": layout.REGION, **_ca_option("ca_file")}


def _heat() -> Sections:
    trustee = {k: v for k, v in _service_login(accounts.HEAT).items() if "project" not in k}
    return {
        "DEFAULT": {
            "auth_encryption_key": "the lab keeps no secrets at all.",
            "stack_user_domain_name": accounts.HEAT_DOMAIN,
            "stack_domain_admin": accounts.HEAT_DOMAIN_ADMIN,
            "stack_domain_admin_password": layout.PASSWORD,
            "reauthentication_auth_method": "trusts",
            "region_name_for_services": layout.REGION,
        },
        "trustee": trustee,
        "clients": _client(),
        "clients_keystone": {"auth_uri": catalog.listed(layout.KEYSTONE, "internal")},
        "keystone_authtoken": _token_check(accounts.HEAT),
        "paste_deploy": {"api_paste_config": layout.VENV / "etc/heat/api-paste.ini"},
    }


def _image_labels() -> dict[str, str]:
    if options.current().upstream_images is None:
        return images.tag_labels() | {"container_infra_prefix": f"{catalog.registry()}/"}
    return {"container_infra_prefix": f"{catalog.registry()}/{upstream_images.PATH}"}


def _magnum() -> Sections:
    labels = _image_labels() | {
        # Servers see the host's disk, so its usage must not cause evictions or image cleanup.
        "kubelet_options": "--eviction-hard=memory.available<100Mi --image-gc-high-threshold=100",
    }
    chosen = options.current()
    # Without default volume types, the in-tree driver calls Cinder, which --instant lacks.
    kinds = ("boot", "docker", "etcd") if chosen.instant else ()
    return {
        # Log at debug level, so that the tests can show that no secret is logged even then.
        "DEFAULT": {
            "periodic_interval_max": 10,
            "debug": True,
            "default_log_levels": "oslo_messaging=INFO,stevedore=INFO,oslo_policy=INFO",
        },
        "api": {"api_paste_config": layout.MAGNUM_VENV / "etc/magnum/api-paste.ini"},
        "kubernetes": {"health_polling_interval": 15},
        "certificates": {
            "cert_manager_type": "barbican" if "barbican" in chosen.extras else "x509keypair"
        },
        "cinder": {f"default_{kind}_volume_type": layout.VOLUME_TYPES[0] for kind in kinds},
        "cluster": {"temp_cache_dir": layout.RUN / "magnum-certificates"},
        "drivers": _ca_option("openstack_ca_file"),
        "keystone_auth": _service_login(accounts.MAGNUM),
        "keystone_authtoken": _token_check(accounts.MAGNUM),
        **{f"{name}_client": _client() for name in ("cinder", "glance", "neutron", "nova")},
        "barbican_client": {"endpoint_type": "internalURL", "region_name": layout.REGION},
        "trust": {
            "trustee_domain_name": accounts.TRUSTEE_DOMAIN,
            "trustee_domain_admin_name": accounts.TRUSTEE_DOMAIN_ADMIN,
            "trustee_domain_admin_password": layout.PASSWORD,
        },
        "k8s_containerized": {
            "autoscaler_domain": accounts.AUTOSCALER_DOMAIN,
            "insecure_registries": "" if options.current().tls else layout.REGISTRY,
            **{f"default_{name}": value for name, value in labels.items()},
        },
    }
