"""Whether a delivery came from someone who knows the secret."""

import hashlib
import hmac
from collections.abc import Mapping

from releaseguard.forges.model import Kind

_HEADERS = {
    Kind.GITHUB: ("x-hub-signature-256",),
    Kind.GITLAB: ("x-gitlab-token",),
    Kind.GITEA: ("x-gitea-signature", "x-forgejo-signature", "x-hub-signature-256"),
}


def claimed_proof(forge: Kind, headers: Mapping[str, str]) -> bytes:
    """Empty if the delivery has none."""
    return next(filter(None, map(headers.get, _HEADERS[forge])), "").encode("latin-1")


def is_genuine(forge: Kind, proof: bytes, body: bytes, secret: str) -> bool:
    key = secret.encode(errors="surrogateescape")
    if forge is Kind.GITLAB:  # It sends the secret itself.
        return hmac.compare_digest(proof, key)
    return hmac.compare_digest(proof.removeprefix(b"sha256="), hmac.new(key, body, hashlib.sha256).hexdigest().encode())
