"""The secrets in user data: the cluster's keys on a master, and a join certificate on a worker."""

from __future__ import annotations

import base64
import datetime
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node.services import etcd, kubelet
from k8s_containerized_driver.rendering.node.services import kube_apiserver as apiserver
from k8s_containerized_driver.rendering.node.services import kube_controller_manager as controllers

AUTHORITY_DIRECTORY = "/etc/kubernetes/ca"
ENCRYPTION_KEYS = "encryption-keys.json"
# Certificates are valid this much earlier, for a node whose clock is behind the conductor's.
BACKDATING = datetime.timedelta(minutes=10)


@dataclass(frozen=True)
class Authority:
    certificate: str
    key: str = field(repr=False)


@dataclass(frozen=True)
class Authorities:
    kubernetes: Authority
    etcd: Authority
    front_proxy: Authority


def for_masters(authorities: Authorities) -> dict[str, str]:
    """Return the masters' secret files. This generates keys, so call it once for a cluster."""
    files = archive.under(AUTHORITY_DIRECTORY, _files_of(authorities))
    service_account_key, key = _service_account_key(), _encryption_key("key1")
    encryption = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": [key]}}]}],
    }
    return files | {
        etcd.AUTHORITY: authorities.etcd.certificate,
        apiserver.ETCD_AUTHORITY: authorities.etcd.certificate,
        apiserver.FRONT_PROXY_AUTHORITY: authorities.front_proxy.certificate,
        apiserver.SERVICE_ACCOUNT_KEY: service_account_key,
        apiserver.ENCRYPTION_CONFIG: assets.to_json(encryption),
        controllers.SERVICE_ACCOUNT_KEY: service_account_key,
        controllers.SIGNING_KEY: authorities.kubernetes.key,
    }


def for_rotation(authorities: Authorities, earlier: Mapping[str, str]) -> dict[str, str]:
    """Return new keys, as fragments/lib/keys.sh reads them. `earlier` is the last such result.

    Every key that has encrypted Secrets is kept, because older snapshots and backups need it.
    """
    name = f"key-{secrets.token_hex(4)}"
    keys = [_encryption_key(name), *json.loads(earlier.get(ENCRYPTION_KEYS, "[]"))]
    return _files_of(authorities) | {
        "service-account.key": _service_account_key(),
        ENCRYPTION_KEYS: json.dumps(keys),
    }


def _files_of(authorities: Authorities) -> dict[str, str]:
    files: dict[str, str] = {}
    for name, authority in vars(authorities).items():
        stem = name.replace("_", "-")
        files |= {f"{stem}.crt": authority.certificate, f"{stem}.key": authority.key}
    return files


def _service_account_key() -> str:
    return _key_pem(rsa.generate_private_key(65537, 2048))


def _encryption_key(name: str) -> dict[str, str]:
    return {"name": name, "secret": base64.b64encode(secrets.token_bytes(32)).decode()}


class JoinSigner:
    """Signs short-lived certificates, with which a worker requests its kubelet's certificate."""

    def __init__(
        self, authority: Authority, now: datetime.datetime, lifetime: datetime.timedelta
    ) -> None:
        key = serialization.load_pem_private_key(authority.key.encode(), None)
        assert isinstance(key, (rsa.RSAPrivateKey, ec.EllipticCurvePrivateKey))
        self._key = key
        self._builder = (
            x509.CertificateBuilder()
            .issuer_name(x509.load_pem_x509_certificate(authority.certificate.encode()).subject)
            .not_valid_before(now - BACKDATING)
            .not_valid_after(now + lifetime + BACKDATING)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        )

    def for_worker(self, name: str) -> dict[str, str]:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, "system:nodes"),
            x509.NameAttribute(NameOID.COMMON_NAME, f"system:node:{name}"),
        ]
        certificate = (
            self._builder.subject_name(x509.Name(subject))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .sign(self._key, hashes.SHA256())
        )
        return {kubelet.JOIN_CERTIFICATE: _certificate_pem(certificate) + _key_pem(key)}


def example_authority(name: str) -> Authority:
    """Return a CA for the `render` command. Its key is as long as Magnum's, so sizes match."""
    key = rsa.generate_private_key(65537, 2048)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    now = datetime.datetime.now(datetime.timezone.utc)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - BACKDATING)
        .not_valid_after(now + datetime.timedelta(days=1))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    return Authority(_certificate_pem(certificate), _key_pem(key))


def _certificate_pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _key_pem(key: rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey) -> str:
    form = serialization.PrivateFormat.PKCS8
    return key.private_bytes(
        serialization.Encoding.PEM, form, serialization.NoEncryption()
    ).decode()
