"""Calling tools. The broker resolves every name, so nothing here knows which tools exist."""

from __future__ import annotations

import asyncio
import json
import keyword
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .channel import Head, Pending, ToolError, channel
from .values import encode, unwrap

Arguments = Mapping[str, Any]


def _arguments(tool: str, given: Arguments | None, named: Arguments) -> bytes:
    if given is not None and not isinstance(given, Mapping):
        raise TypeError(f"{tool} takes named arguments, or one dict of them; describe({tool!r}) shows them")
    return encode({**(given or {}), **named})


def python_name(name: str) -> str:
    """A script identifier, as Python has to spell it."""
    return name.replace("$", "_") + ("_" if keyword.iskeyword(name) else "")


class Tool:
    """One tool. Arguments whose names Python cannot spell go in a dict."""

    def __init__(self, namespace: str, name: str) -> None:
        self._name = f"{namespace}.{name}"
        self._head: Head = {"op": "call", "ns": namespace, "name": name}

    def __call__(self, arguments: Arguments | None = None, /, **named: Any) -> Pending[Any]:
        return channel.request(self._head, _arguments(self._name, arguments, named), unwrap)

    def raw(self, arguments: Arguments | None = None, /, **named: Any) -> Pending[dict[str, Any]]:
        """Gives the whole MCP result."""
        return channel.request(self._head, _arguments(self._name, arguments, named), json.loads)


class _Names:
    """Has no attribute of its own that could hide a server's or a tool's."""

    def __iter__(self) -> Iterator[str]:
        raise NotImplementedError

    def __getitem__(self, name: str) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Python itself looks for these on any object
            raise AttributeError(name)
        if "_" in name and (keyword.iskeyword(name[:-1]) or name[0] == "_"):
            name = next((known for known in self if python_name(known) == name), name)
        return self[name]

    def __dir__(self) -> list[str]:
        return [python_name(name) for name in self]


class Namespace(_Names):
    """One server's tools."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __iter__(self) -> Iterator[str]:
        return iter(channel.request_now({"op": "names", "name": self.__name}))

    def __getitem__(self, name: str) -> Tool:
        return Tool(self.__name, name)


class Tools(_Names):
    """Every server."""

    def __iter__(self) -> Iterator[str]:
        return iter(namespaces)

    def __getitem__(self, name: str) -> Namespace:
        return Namespace(name)


namespaces: list[str] = []
tools = Tools()


def call(tool: str, /, *rest: Any, **named: Any) -> Pending[Any]:
    """As call("ns.tool", arguments) or call(ns, tool, arguments)."""
    if rest and isinstance(rest[0], str):
        return Tool(tool, rest[0])(*rest[1:], **named)
    return channel.request({"op": "call", "name": tool}, _arguments(tool, rest[0] if rest else None, named), unwrap)


async def batch(calls: Iterable[Arguments], *, parallel: bool = False, stop_on_error: bool = True) -> list[dict[str, Any]]:
    """Gives an outcome for each {"tool": "ns.tool", "args": {...}}, in order."""

    async def attempt(entry: Arguments) -> dict[str, Any]:
        names = [name for name in (entry.get("namespace", entry.get("server")), entry.get("tool", entry.get("name"))) if name]
        try:
            return {"ok": True, "result": await call(*names, entry.get("args", entry.get("arguments")))}
        except (ToolError, TypeError) as error:
            return {"ok": False, "error": str(error), "kind": getattr(error, "kind", "script")}

    if parallel:
        return list(await asyncio.gather(*map(attempt, calls)))
    outcomes = []
    for entry in calls:
        outcomes.append(await attempt(entry))
        if stop_on_error and not outcomes[-1]["ok"]:
            break
    return outcomes


def read_resource(namespace: str, uri: str) -> Pending[dict[str, Any]]:
    return channel.request({"op": "resource", "ns": namespace, "name": uri}, b"{}", json.loads)


def get_prompt(namespace: str, name: str, arguments: Arguments | None = None, /, **named: str) -> Pending[dict[str, Any]]:
    return channel.request({"op": "prompt", "ns": namespace, "name": name}, _arguments(name, arguments, named), json.loads)


def search(words: str, limit: int = 0) -> list[dict[str, str]]:
    found: list[dict[str, str]] = channel.request_now({"op": "search", "name": words, "limit": int(limit)})
    return found


def describe(name: str) -> str:
    """The declaration of "ns.tool", or of a whole namespace."""
    return str(channel.request_now({"op": "describe", "name": name}))
