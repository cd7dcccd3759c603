"""HTTP requests, which the broker makes if the config grants the host."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import urljoin

from .channel import channel
from .values import encode

_MAX_REDIRECTS = 20


class Response:
    """A whole response. Header names are in lower case."""

    def __init__(self, reply: str) -> None:
        fields = json.loads(reply)
        self.status: int = fields["status"]
        self.status_text: str = fields["statusText"]
        self.ok = 200 <= self.status < 300
        self.headers: dict[str, str] = fields["headers"]
        self.content: bytes = base64.b64decode(fields["blob"]) if "blob" in fields else fields["body"].encode()

    def text(self) -> str:
        return self.content.decode("utf-8-sig", "replace")

    def json(self) -> Any:
        return json.loads(self.content)

    def to_dict(self) -> dict[str, Any]:
        return {"status": self.status, "headers": self.headers, "body": self.text()}


async def fetch(url: str, *, method: str = "GET", headers: Mapping[str, str] | None = None, body: str | bytes = "", json: object = None) -> Response:
    """Each redirect is a new call, which the broker judges like the first."""
    named = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = encode(json).decode()
        named.setdefault("content-type", "application/json")
    for _ in range(_MAX_REDIRECTS + 1):
        request = {"url": url, "method": method, "headers": named, "body": body, "base64": not isinstance(body, str)}
        response = await channel.request({"op": "fetch"}, encode(request), Response)
        if response.status not in (301, 302, 303, 307, 308) or "location" not in response.headers:
            return response
        origin, url = urljoin(url, "/"), urljoin(url, response.headers["location"])
        if origin != urljoin(url, "/"):
            named = {name: value for name, value in named.items() if name not in ("authorization", "cookie")}
        if response.status == 303 and method.upper() != "HEAD" or response.status < 303 and method.upper() == "POST":
            method, body = "GET", ""
    raise OSError(f"more than {_MAX_REDIRECTS} redirects, the last to {url}")
