"""A small OpenID Connect issuer. It signs whatever claims it is sent, for anyone who asks."""

import time

import flask
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from lab.standins.api import Document

routes = flask.Blueprint("oidc", __name__, url_prefix="/oidc")
KEY = rsa.generate_private_key(65537, 2048)
ALGORITHM = "RS256"


def _issuer() -> str:
    return f"{flask.request.host_url}oidc"


@routes.get("/.well-known/openid-configuration")
def discovery() -> Document:
    return {
        "issuer": _issuer(),
        "jwks_uri": f"{_issuer()}/keys",
        "id_token_signing_alg_values_supported": [ALGORITHM],
    }


@routes.get("/keys")
def keys() -> Document:
    return {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)]}


@routes.post("/token")
def token() -> Document:
    claims = {"iss": _issuer(), "exp": int(time.time()) + 600, **flask.request.get_json()}
    return {"id_token": jwt.encode(claims, KEY, ALGORITHM)}
