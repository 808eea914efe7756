"""The settings of the real services. Their policies and quotas stay at the defaults."""

import base64

from lab import databases, layout, tls

ETC = layout.VENV / "etc"
KEY = "the-lab-keeps-no-secrets-at-all0"
Sections = dict[str, dict[str, object]]


def sections(name: str, login: dict[str, object]) -> Sections:
    """Return a service's config sections. `login` has its credentials for other services."""
    own = layout.STATE / name
    own.mkdir(parents=True)
    client = login | {"region_name": layout.REGION}
    service_user = login | {"send_service_user_token": True}
    slow_heartbeat = {
        "my_ip": layout.CLOUD_ADDRESS,
        "report_interval": 60,
        "service_down_time": 300,
    }
    if name == "octavia":
        (own / "ca.pem").write_text(tls.authority("octavia"))
    settings: dict[str, Sections] = {
        "placement": {"placement_database": {"connection": databases.url(name)}},
        "glance": {
            "DEFAULT": {"enabled_backends": "file:file", "enabled_import_methods": "[]"},
            "glance_store": {"default_backend": "file"},
            **{
                store: {"filesystem_store_datadir": own / store}
                for store in ("file", "os_glance_staging_store", "os_glance_tasks_store")
            },
            "paste_deploy": {
                "flavor": "keystone",
                "config_file": ETC / "glance/glance-api-paste.ini",
            },
        },
        "neutron": {
            "DEFAULT": {
                "core_plugin": "ml2",
                "service_plugins": "router",
                "api_paste_config": ETC / "neutron/api-paste.ini",
                # No agent runs, and the back end marks a port ACTIVE as soon as Nova binds it.
                "dhcp_agent_notification": False,
                "router_auto_schedule": False,
                "notify_nova_on_port_status_changes": False,
                "rpc_workers": 0,
            },
            "ml2": {
                "type_drivers": "flat,vxlan",
                "project_network_types": "vxlan",
                "mechanism_drivers": "lab",
                "extension_drivers": "port_security",
            },
            "ml2_type_vxlan": {"vni_ranges": "1:200"},
            "nova": client,
        },
        "nova": {
            "DEFAULT": {
                "compute_driver": "hypervisor.Driver",
                "instances_path": own,
                # Through this periodic task, Nova learns that a server has switched itself off.
                "sync_power_state_interval": 60,
                **slow_heartbeat,
            },
            "api_database": {"connection": databases.url("nova_api")},
            "wsgi": {"api_paste_config": ETC / "nova/api-paste.ini"},
            "vnc": {"enabled": False},
            **dict.fromkeys(("neutron", "placement"), client),
            **{service: {"region_name": layout.REGION} for service in ("glance", "keystone")},
            "cinder": login
            | {"catalog_info": "volumev3::publicURL", "os_region_name": layout.REGION},
            "service_user": service_user,
        },
        "cinder": {
            "DEFAULT": {
                "enabled_backends": "lab",
                "api_paste_config": ETC / "cinder/api-paste.ini",
                "resource_query_filters_file": ETC / "cinder/resource_filters.json",
                "glance_api_servers": layout.REAL["glance"],
                # Cinder's zone differs from Nova's zones, as in many clouds.
                "storage_availability_zone": "storage",
                "default_volume_type": layout.VOLUME_TYPES[0],
                "scheduler_driver_init_wait_time": 1,
                **slow_heartbeat,
            },
            "lab": {"volume_driver": "lab.real.volumes.Driver"},
            "nova": client,
            "service_user": service_user,
        },
        "octavia": {
            **dict.fromkeys(("service_auth", "neutron"), client),
            "certificates": {
                "cert_manager": "noop_cert_manager",
                **dict.fromkeys(("ca_certificate", "ca_private_key"), own / "ca.pem"),
                "server_certs_key_passphrase": KEY,
            },
            "controller_worker": {
                **dict.fromkeys(("amphora_driver", "network_driver"), "lab"),
                "compute_driver": "compute_noop_driver",
                "image_driver": "image_noop_driver",
                "client_ca": own / "ca.pem",
                "amp_active_wait_sec": 1,
            },
            "oslo_messaging": {"topic": "octavia_prov"},
        },
        "barbican": {
            "DEFAULT": {"host_href": "", "db_auto_create": False},
            "simple_crypto_plugin": {"kek": base64.urlsafe_b64encode(KEY.encode()).decode()},
        },
    }
    found = settings[name]
    found["oslo_concurrency"] = {"lock_path": own}
    found["DEFAULT"] = found.get("DEFAULT", {}) | {"state_path": own, "host": "lab"}
    return found
