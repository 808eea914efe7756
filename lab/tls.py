"""For `up --tls`: a private CA, and a haproxy that terminates TLS for every service."""

from pathlib import Path
from urllib.parse import urlsplit

from lab import layout
from lab.processes import run

DIRECTORY = layout.CONFIGS / "tls"
# The root certificates that clients must trust.
CA_FILE = DIRECTORY / "ca.pem"
SERVER_FILE = DIRECTORY / "server.pem"
BACKENDS = (
    *(layout.KEYSTONE, layout.HEAT, layout.MAGNUM, layout.STANDINS, *layout.REAL.values()),
    f"http://{layout.REGISTRY}",
)
PORT_OFFSET = 10000
AUTHORITY = ("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")


def front(url: str, address: str = layout.CLOUD_ADDRESS) -> str:
    """Return the TLS URL that forwards to this plain URL."""
    parts = urlsplit(url)
    return f"https://{address}:{int(parts.port or 80) + PORT_OFFSET}{parts.path}"


def plain_ports() -> list[int]:
    return [int(urlsplit(url).port or 80) for url in BACKENDS]


def authority(name: str) -> str:
    """Return a new root CA's certificate and key."""
    root = _certificate(name, None, *AUTHORITY)
    return root.read_text() + root.with_suffix(".key").read_text()


def issue(name: str) -> tuple[str, str]:
    """Return a new root certificate, and a server's chain and key from an intermediate CA."""
    addresses = f"subjectAltName=IP:{layout.CLOUD_ADDRESS},IP:{layout.INTERNAL_ADDRESS}"
    root = _certificate(f"{name}-root", None, *AUTHORITY)
    middle = _certificate(f"{name}-intermediate", root, *AUTHORITY)
    server = _certificate(f"{name}-server", middle, "basicConstraints=CA:FALSE", addresses)
    chain = (server, middle, server.with_suffix(".key"))
    return root.read_text(), "".join(path.read_text() for path in chain)


def _certificate(name: str, issuer: Path | None, *extensions: str) -> Path:
    DIRECTORY.mkdir(exist_ok=True)
    path = DIRECTORY / f"{name}.crt"
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-subj", f"/CN={name}"),
        *("-out", path, "-keyout", path.with_suffix(".key")),
        *(("-CA", issuer, "-CAkey", issuer.with_suffix(".key")) if issuer else ()),
        *(word for extension in extensions for word in ("-addext", extension)),
    )
    return path


def write(config: Path) -> None:
    for path, text in zip((CA_FILE, SERVER_FILE), issue("lab"), strict=True):
        path.write_text(text)
    lines = [
        "defaults",
        "mode http",
        "timeout connect 5s",
        "timeout client 5m",
        "timeout server 5m",
    ]
    for backend in map(urlsplit, BACKENDS):
        lines += [
            f"listen port-{backend.port}",
            f"bind :{int(backend.port or 80) + PORT_OFFSET} ssl crt /srv/etc/tls/server.pem",
            "http-request set-header X-Forwarded-Proto https",
            f"server only {backend.netloc}",
        ]
    config.write_text("\n".join(lines) + "\n")
