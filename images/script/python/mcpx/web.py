"""HTTP requests, which the broker makes if the config grants the host."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any

from .channel import Pending, channel
from .values import encode


class Response:
    """A whole response. Header names are in lower case."""

    def __init__(self, reply: str) -> None:
        fields = json.loads(reply)
        self.status: int = fields["status"]
        self.status_text: str = fields["statusText"]
        self.ok = 200 <= self.status < 300
        self.headers: dict[str, str] = fields["headers"]
        self.content: bytes = base64.b64decode(fields["body"]) if fields["base64"] else fields["body"].encode()

    def text(self) -> str:
        return self.content.decode("utf-8-sig", "replace")

    def json(self) -> Any:
        return json.loads(self.content)

    def to_dict(self) -> dict[str, Any]:
        return {"status": self.status, "headers": self.headers, "body": self.text()}


def fetch(
    url: str, *, method: str = "GET", headers: Mapping[str, str] | None = None, body: str | bytes = "", json: object = None
) -> Pending[Response]:
    """A redirect is returned, not followed."""
    named = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = encode(json).decode()
        named.setdefault("content-type", "application/json")
    request = {"url": url, "method": method, "headers": named, "body": body, "base64": not isinstance(body, str)}
    return channel.request({"op": "fetch"}, encode(request), Response)
