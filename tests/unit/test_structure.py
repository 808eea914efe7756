"""No name, label or proxy value can change the structure of what is rendered."""

import dataclasses
import functools
import json
import re
import shlex
import string

from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.node import definitions
from k8s_containerized_driver.spec import cluster, label_parsing, labels, proxy, template_fields
from tests.unit import samples

PIECES = (
    *"\"'\\\n\r\t #:;,=%$`{}[]&|<>*@/é",
    "${NODE_IP}",
    "$(id)",
    "{{ 1 }}",
    "- a: ",
    "get_param",
)
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)
FREE_TEXT = ("availability_zone", "boot_volume_type", "etcd_volume_type")
# These reach only the cloud's APIs, or the same place as availability_zone.
NAMES = ("availability_zones", "extra_networks", "extra_security_groups")
OPTIONS = [name for name in labels.DECLARED if name.endswith("_options")]


def rendered(text, definition):
    """With the text in every place that takes any."""
    line = "a" + re.sub("[\n,]", "", text) + "z"
    flags = "--v=2 " + shlex.quote(f"--x={text}")
    given = dict.fromkeys(FREE_TEXT, line) | dict.fromkeys(OPTIONS, flags)
    given["kubelet_config"] = json.dumps({"evictionSoft": {"memory.available": text}})
    spec = samples.spec(
        given | {"boot_volume_size": "1", "etcd_volume_size": "1"},
        name=text,
        ssh_keys=(text,),
        warnings=(text,),
        site=samples.site(proxy=proxy.of({"https_proxy": f"http://{text}@proxy"})),
    )
    groups = {
        "masters": cluster.Group(text, 1, text, text),
        "workers": cluster.Group(text, 1, text, text, role=text),
    }
    stack = samples.cluster_stack.render(
        dataclasses.replace(spec, **groups), definition, samples.authorities(), samples.NOW
    )
    files = {"kubecluster.yaml": stack.template}
    files |= {f"{role}.yaml#": text for role, text in stack.example_user_data.items()}
    for name, content in stack.files.items():
        inner = samples.unpack(content) if content.startswith("H4sI") else {"": content}
        files |= {f"{name}#{path}": each for path, each in inner.items()}
    return {name: structure(name.rstrip("#"), content) for name, content in files.items()}


def structure(name, text):
    if name.endswith(".json.template"):
        names = re.findall(r"(?<!\$)(?:\$\$)*\$\{?(\w+)", text)
        filled = string.Template(text).substitute(dict.fromkeys(names, "value"))
        return names, skeleton(json.loads(filled))
    if name.endswith((".yaml", ".json")):
        return skeleton(samples.load(text))
    if name.endswith(".pem") and name.startswith("worker"):
        return None
    if name.endswith("#proxy"):
        return re.sub(r"=[\w.,:/@%~-]+", "=", text, flags=re.ASCII)
    # Scripts, units and the other files hold nothing of a user's but the nodes' own names.
    return re.sub(r"[a-z0-9-]+-0123abcd", "prefix", text)


def skeleton(value):
    if isinstance(value, dict):
        return {key: skeleton(each) for key, each in value.items()}
    return [skeleton(each) for each in value] if isinstance(value, list) else type(value)


plain = functools.cache(functools.partial(rendered, "plain"))


class Structure(base.BaseTestCase):
    @samples.seeded(12)
    @given(HOSTILE, st.sampled_from(list(definitions.DEFINITIONS.values())))
    def test_free_text_changes_only_values(self, text, definition):
        self.assertEqual(plain(definition), rendered(text, definition))

    @samples.seeded(60)
    @given(
        HOSTILE,
        st.sampled_from(["", "a", "1", "v1.34.3-a", "10.0.0.0/16", "r.example/a", "https://a/"]),
    )
    def test_every_other_value_is_refused_or_holds_no_special_character(self, text, start):
        def label(name):
            needed = {"oidc_issuer_url": "https://a", "oidc_client_id": "a"}
            needed["container_infra_prefix"] = "r.example"
            found = label_parsing.parse(needed | {name: start + text})
            return labels.spell(name, getattr(found.labels, name))

        def through_proxy(name):
            found = proxy.of({"http_proxy": "p", name: start + text})
            return ",".join([*found.urls.values(), *found.exceptions]) if found else ""

        readers = {
            name: label
            for name in labels.DECLARED
            if name not in (*FREE_TEXT, *NAMES, *OPTIONS, "kubelet_config")
        }
        readers |= dict.fromkeys(("https_proxy", "no_proxy"), through_proxy)
        readers["registry"] = lambda _: ",".join(
            template_fields.insecure_registries(start + text, "")
        )
        for name, read in readers.items():
            try:
                value = read(name)
            except Refused:
                continue
            self.assertRegex(value, r"\A[A-Za-z0-9_.,:/@%~-]*\Z", name)
