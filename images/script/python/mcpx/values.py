"""Values to JSON, and MCP results to values."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import enum
import inspect
import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn


def _refuse(_: object) -> NoReturn:
    raise TypeError("missing await: a call that has not finished is being used as data; put await before it")


def encode(value: object, awaitable: Callable[[Any], object] = _refuse) -> bytes:
    """Writes JSON. `awaitable` replaces each call or coroutine."""

    def plain(item: Any) -> object:
        if inspect.isawaitable(item):
            return awaitable(item)
        if isinstance(item, (bytes, bytearray, memoryview)):
            return base64.b64encode(item).decode()
        if isinstance(item, (datetime.date, datetime.time)):
            return item.isoformat()
        if isinstance(item, enum.Enum):
            return item.value
        if isinstance(item, BaseException):
            return {"name": type(item).__name__, "message": str(item)}
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        if hasattr(item, "to_dict"):  # pandas, whose frames would iterate over their column names
            return item.to_dict()
        if hasattr(item, "tolist"):  # array and numpy
            return item.tolist()
        if isinstance(item, Iterable):
            return dict(item) if isinstance(item, Mapping) else list(item)
        if isinstance(item, os.PathLike) or type(item).__name__ in ("Decimal", "Fraction", "UUID", "timedelta"):
            return str(item)
        raise TypeError(f"a {type(item).__name__} cannot be written as JSON; use dicts, lists, strings and numbers")

    style: dict[str, Any] = {"ensure_ascii": False, "separators": (",", ":")}
    written = json.dumps(value, default=plain, **style)
    if "NaN" in written or "Infinity" in written:  # JSON has neither, and JavaScript writes null
        written = json.dumps(json.loads(written, parse_constant=lambda _: None), **style)
    return written.encode(errors="backslashreplace")  # which is JSON's own escape for a lone surrogate


class ObjectResult(dict[str, Any]):
    """A dict, with the whole MCP result as `raw`."""

    raw: dict[str, Any]


class ListResult(list[Any]):
    """A list, with the whole MCP result as `raw`."""

    raw: dict[str, Any]


def unwrap(body: str) -> Any:
    """What a call gives: structured content; else text, parsed if it is an object or array; else the blocks."""
    raw = json.loads(body)
    value = raw.get("structuredContent")
    if value is None:
        value = _content_value(raw.get("content") or [])
    if not isinstance(value, (dict, list)):
        return value
    result: ObjectResult | ListResult = ObjectResult(value) if isinstance(value, dict) else ListResult(value)
    result.raw = raw
    return result


def _content_value(content: list[dict[str, Any]]) -> Any:
    if not content or any(block.get("type") != "text" for block in content):
        return content
    joined = "\n".join(block.get("text", "") for block in content)
    try:
        return json.loads(joined) if joined.lstrip()[:1] in ("{", "[") else joined
    except ValueError:
        return joined


def _is_block(block: dict[str, Any]) -> bool:
    """Strict, since a script's own data may well have a uri or a mimeType."""
    if "type" not in block:
        return "uri" in block and ("text" in block or "blob" in block)
    needs = {"text": "text", "image": "data", "audio": "data", "resource_link": "uri"}.get(str(block["type"]))
    return needs is not None and needs in block


def blocks_of(result: object) -> list[dict[str, Any]]:
    """The content blocks in a tool result (unwrapped or raw), resource, prompt or block."""
    listed: Any = result.raw if isinstance(result, (ObjectResult, ListResult)) else result
    if isinstance(listed, dict) and isinstance(listed.get("messages"), list):
        listed = [message.get("content") if isinstance(message, dict) else None for message in listed["messages"]]
    elif isinstance(listed, dict):
        listed = listed.get("content", listed.get("contents", listed))
    blocks = []
    for block in listed if isinstance(listed, list) else [listed]:
        if isinstance(block, dict) and block.get("type") == "resource":
            block = block.get("resource")
        if not isinstance(block, dict) or not _is_block(block):
            return []
        blocks.append(block)
    return blocks


def text(result: object) -> str:
    """The text of a tool result, resource or prompt, embedded resources included."""
    if isinstance(result, str):
        return result
    blocks = blocks_of(result)
    return "\n".join(block["text"] for block in blocks if "text" in block) if blocks else encode(result).decode()
