"""Data that comes into a run or outlives it: inputs, artifacts and state."""

from __future__ import annotations

import builtins
import json
from typing import Any

from .channel import Pending, channel
from .values import blocks_of, encode


def _content(op: str, name: str, as_bytes: bool) -> Pending[Any]:
    return channel.request({"op": op, "name": str(name), "bytes": as_bytes}, b"", lambda body: body)


class Input:
    """What --input gave."""

    def __call__(self, name: str) -> Pending[str]:
        return _content("input", name, False)

    def bytes(self, name: str) -> Pending[builtins.bytes]:
        return _content("input", name, True)


class Artifacts:
    """Files for the caller."""

    def __call__(self, name: str, data: object, *, mime: str | None = None) -> Pending[dict[str, Any]]:
        """Keeps text, bytes, a result that holds an image, or any other value as JSON."""

        def keep(body: builtins.bytes, known: str | None = None, base64: bool | None = None) -> Pending[dict[str, Any]]:
            return channel.request({"op": "artifact", "name": str(name), "mime": mime or known, "base64": base64}, body, json.loads)

        if isinstance(data, (bytes, bytearray, memoryview)):
            return keep(bytes(data))
        if isinstance(data, str):
            return keep(data.encode(errors="replace"))
        media = [block for block in blocks_of(data) if "data" in block or "blob" in block]
        if len(media) == 1:
            return keep(media[0].get("data", media[0].get("blob")).encode(), media[0].get("mimeType"), True)
        return keep(encode(data), "application/json")

    def read(self, id: str) -> Pending[str | builtins.bytes]:
        """Gives text for a textual type, else bytes."""
        return _content("artifact.read", id, False)

    def bytes(self, id: str) -> Pending[builtins.bytes]:
        return _content("artifact.read", id, True)


class State:
    """JSON that lasts as long as the session."""

    def get(self, key: str, default: Any = None) -> Pending[Any]:
        return channel.request({"op": "state.get", "name": str(key)}, b"", lambda body: json.loads(body) if body else default)

    def set(self, key: str, value: object) -> Pending[None]:
        return channel.request({"op": "state.set", "name": str(key)}, encode(value), lambda _: None)

    def delete(self, key: str) -> Pending[None]:
        return channel.request({"op": "state.delete", "name": str(key)}, b"", lambda _: None)

    def keys(self) -> Pending[list[str]]:
        return channel.request({"op": "state.keys"}, b"", json.loads)
