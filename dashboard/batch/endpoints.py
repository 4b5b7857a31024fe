"""Azure's clouds, and account URLs as people paste them."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Cloud:
    label: str
    scope: str
    authority: str
    arm_host: str
    domain: str
    storage_domain: str


# The doubled slash is meant: the resource's name ends in one.
CLOUDS = {
    "public": Cloud(
        label="Azure",
        scope="https://batch.core.windows.net//.default",
        authority="login.microsoftonline.com",
        arm_host="management.azure.com",
        domain=".azure.com",
        storage_domain="core.windows.net",
    ),
    "usgov": Cloud(
        label="Azure US Government",
        scope="https://batch.core.usgovcloudapi.net//.default",
        authority="login.microsoftonline.us",
        arm_host="management.usgovcloudapi.net",
        domain=".usgovcloudapi.net",
        storage_domain="core.usgovcloudapi.net",
    ),
    "china": Cloud(
        label="Azure China",
        scope="https://batch.chinacloudapi.cn//.default",
        authority="login.chinacloudapi.cn",
        arm_host="management.chinacloudapi.cn",
        domain=".chinacloudapi.cn",
        storage_domain="core.chinacloudapi.cn",
    ),
}

_HINT = "Use the account endpoint from the account's Overview page, such as https://name.region.batch.azure.com."
_HOST_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})+")
_PASTED_AROUND = " \t\r\n\"'<>\u00a0\u200b\ufeff"
_MAX_HOST_LENGTH = 253


def as_cloud(cloud: Cloud | str) -> Cloud:
    return CLOUDS[cloud] if isinstance(cloud, str) else cloud


def cloud_of(url: str) -> str:
    """Return the key in CLOUDS of the cloud that an account URL is in. Unknown hosts count as public."""
    host = urlsplit(normalize_url(url)).hostname or ""
    return next((key for key, cloud in CLOUDS.items() if host.endswith(cloud.domain)), "public")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def normalize_url(text: str) -> str:
    """Reduce an account URL to scheme, host and port. Errors never repeat the text, which may be a mispasted key."""
    text = text.strip(_PASTED_AROUND).lower()
    _refuse_lookalikes(text)
    origin, parts = origin_of(text, _HINT), urlsplit(text if "://" in text else f"//{text}")
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise ValueError(f"The URL must end after the host name, with no path or query. {_HINT}")
    return origin


def origin_of(text: str, hint: str) -> str:
    """Return a URL's scheme, host and port, if credentials may be sent there. `hint` ends an error's message."""
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = (parts.hostname or "").removesuffix("."), parts.port
    except ValueError:
        raise ValueError(f"The URL's host or port is not valid. {hint}") from None
    if "@" in parts.netloc:
        raise ValueError(f"The URL must not hold a user name or password. {hint}")
    local = is_loopback(host)
    if not local and (len(host) > _MAX_HOST_LENGTH or not _HOST_NAME.fullmatch(host)):
        raise ValueError(f"That is not a full host name. {hint}")
    scheme = parts.scheme or ("http" if local else "https")
    if scheme != "https" and not (scheme == "http" and local):
        raise ValueError("The URL must start with https://, so that credentials are never sent unencrypted.")
    address = f"[{host}]" if ":" in host else host
    default_port = 443 if scheme == "https" else 80
    return f"{scheme}://{address}" if port in (None, default_port) else f"{scheme}://{address}:{port}"


def endpoint_key(url: str) -> str:
    """Return what all normalized URLs of one account have in common."""
    return re.sub(r"//(localhost|\[[0:]+1\])", "//127.0.0.1", url).replace(".privatelink.", ".")


def _refuse_lookalikes(text: str) -> None:
    if not text:
        raise ValueError(f"The URL is empty. {_HINT}")
    if re.match(r"(https?://)?(\w+\.)?portal\.azure\.(com|us|cn)\b", text):
        raise ValueError(f"That is the address of a page in the Azure portal. {_HINT}")
    if "subscriptions/" in text:
        raise ValueError(f"That is the account's resource id. {_HINT}")
    if ".service.batch." in text:
        raise ValueError(f"That is the node management endpoint, which only nodes use. {_HINT}")
    if re.search(r"\.(blob|file|dfs)\.core\.", text):
        raise ValueError(f"That is the address of a storage account. {_HINT}")
    if text.endswith("=="):
        raise ValueError(f"That looks like a key, not a URL. {_HINT}")
    if re.search(r"\s", text):
        raise ValueError(f"The URL has a space in it. {_HINT}")
