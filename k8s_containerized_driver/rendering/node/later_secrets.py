"""The logins and keys that jobs have brought to the masters since the cluster was created.

A new master needs them at its first boot. Its user data has no room for them, and workers can read
what it fetches from Heat. So it fetches them encrypted, and only the passphrase is in user data.
"""

from __future__ import annotations

import base64
import hashlib
import secrets
from collections.abc import Mapping

from cryptography.hazmat.primitives import ciphers, padding

from k8s_containerized_driver.rendering import archive

# The directories that hold them in a job's bundle.
LOGINS, KEYS = "credential", "keys"
SEALED, PASSPHRASE = "later-secrets.sealed", "later-secrets.passphrase"
# The default of `openssl enc -pbkdf2`.
ITERATIONS = 10000


def seal(files: Mapping[str, str]) -> dict[str, str]:
    """Return the files for a boot bundle. The step take-later-secrets opens them."""
    passphrase, salt = secrets.token_hex(32), secrets.token_bytes(8)
    derived = hashlib.pbkdf2_hmac("sha256", passphrase.encode(), salt, ITERATIONS, 48)
    algorithm, mode = ciphers.algorithms.AES(derived[:32]), ciphers.modes.CBC(derived[32:])
    padder, encryptor = padding.PKCS7(128).padder(), ciphers.Cipher(algorithm, mode).encryptor()
    padded = padder.update(base64.b64decode(archive.pack(files, private=True))) + padder.finalize()
    sealed = b"Salted__" + salt + encryptor.update(padded) + encryptor.finalize()
    return {SEALED: base64.encodebytes(sealed).decode(), PASSPHRASE: passphrase}
