"""Fills Azurite as a node would, and makes its signatures and tokens. It shares no code with the product."""

import base64
import hmac
import json
import ssl
import time
from urllib.parse import quote, urlencode

import httpx
from azure.core.credentials import AccessToken

SAS_VERSION = "2019-12-12"


def upload(container_url, pattern="../std*.txt", path="j1/t0", condition="TaskCompletion", **more):
    destination = {"container": {"containerUrl": container_url, "path": path, **more}}
    return {"filePattern": pattern, "destination": destination, "uploadOptions": {"uploadCondition": condition}}


def token(audience="https://storage.azure.com"):
    now = int(time.time())
    claims = {"aud": audience, "iss": "https://sts.windows.net/tenant/", "iat": now - 60, "nbf": now - 60}
    parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, claims | {"exp": now + 3600})]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (*parts, b"unchecked"))


class Identity:
    """Stands in for Entra ID. A token is for the scope that was asked, unless `audience` says otherwise."""

    def __init__(self):
        self.scopes, self.audience = [], None

    def get_token(self, scope):
        self.scopes.append(scope)
        if "storage" not in scope:
            return AccessToken("token", int(time.time() + 3600))
        return AccessToken(token(self.audience or scope.removesuffix("/.default")), 0)


class Container:
    def __init__(self, azurite, name):
        self.azurite, self.name, self.url = azurite, name, f"{azurite.url()}/{name}"
        self.signatures = []
        self._put(f"{self.url}?restype=container")

    def upload(self, name, text):
        self._put(f"{self.url}/{quote(name)}", text, {"x-ms-blob-type": "BlockBlob"})

    def with_sas(self, permissions="rw", seconds=3600):
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + seconds))
        resource = f"/blob/{self.azurite.account}/{self.name}"
        signed = "\n".join([permissions, "", expiry, resource, "", "", "", SAS_VERSION, "c", *[""] * 6])
        digest = hmac.digest(base64.b64decode(self.azurite.key), signed.encode(), "sha256")
        self.signatures.append(signature := base64.b64encode(digest).decode())
        query = {"sv": SAS_VERSION, "sr": "c", "sp": permissions, "se": expiry, "sig": signature}
        return f"{self.url}?{urlencode(query)}"

    def _put(self, url, content="", headers=None):
        headers = {"Authorization": f"Bearer {token()}", "x-ms-version": SAS_VERSION, **(headers or {})}
        trust = ssl.create_default_context(cafile=self.azurite.folder / "ca.pem")
        httpx.put(url, content=content, headers=headers, verify=trust, trust_env=False, timeout=60).raise_for_status()
