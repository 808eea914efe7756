"""What magnum-ui's forms send to Magnum, as read in its source from 2025.1 on.

Its Django side turns each field into a string, and leaves the cluster's labels as JSON values.
"""


def template_request(image, external_network, **fields):
    """The Create Cluster Template form, which leaves out blank fields. Labels are one text."""
    untouched = {
        "coe": "kubernetes",
        "network_driver": "calico",
        "volume_driver": "cinder",
        "docker_storage_driver": "overlay2",
        "floating_ip_enabled": True,
    }
    form = untouched | {"image_id": image, "external_network_id": external_network} | fields
    request = {name: str(value) for name, value in form.items() if value != ""}
    if "labels" in form:
        request["labels"] = dict(pair.split("=", 1) for pair in form["labels"].split(","))
    return request


def cluster_request(template, keypair, zone="nova", labels=None, **fields):
    """The Create New Cluster form, with `template` as Magnum's API shows it.

    `labels` are the form's own fields that the user has changed, and which it sends as labels.
    """
    form = {
        "name": "From.Horizon",
        "cluster_template_id": template["uuid"],
        "keypair": keypair,
        "discovery_url": "",
        "create_timeout": 60,
        "master_lb_enabled": template["master_lb_enabled"],
        "master_count": 1,
        "node_count": 1,
        "master_flavor_id": "m1.small",
        "flavor_id": "m1.small",
    }
    boxes = ("auto_scaling_enabled", "auto_healing_enabled", "master_lb_floating_ip_enabled")
    own = {name: template["labels"].get(name) == "true" for name in boxes}
    own |= {"availability_zone": zone, **(labels or {})}
    request = {name: str(value) for name, value in (form | fields).items()}
    return request | {"labels": template["labels"] | own}
