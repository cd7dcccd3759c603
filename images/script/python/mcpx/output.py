"""What a script says: print, log and emit."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping
from typing import Any, cast

from .channel import EMIT, LOG, channel
from .values import encode


class Stream(io.RawIOBase):
    """Standard output or error. What is written straight to its descriptor, as C does, lands in a file and is sent from there."""

    def __init__(self, kind: int, descriptor: int, path: str) -> None:
        self._kind, self._descriptor = kind, descriptor
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        self._sent = 0
        os.dup2(self._file, descriptor)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def write(self, data: Any) -> int:
        self.forward()
        channel.write(self._kind, body := bytes(data))
        return len(body)

    def forward(self) -> None:
        while chunk := os.pread(self._file, 1 << 16, self._sent):
            self._sent += len(chunk)
            channel.write(self._kind, chunk)

    def text(self) -> io.TextIOWrapper:
        """Holds nothing back, so that a run which is cut short keeps what it printed."""
        return io.TextIOWrapper(cast(Any, self), "utf-8", "backslashreplace", write_through=True)


def _display(value: object) -> str:
    """Never raises: a log line must not end a run."""
    try:
        return encode(value, repr).decode() if isinstance(value, (dict, list)) else str(value)
    except (TypeError, ValueError):
        return repr(value)


class Level:
    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, message: object, attrs: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        record: dict[str, object] = {"level": self._name, "message": _display(message)}
        if attrs or named:
            record["attrs"] = {**(attrs or {}), **named}
        channel.write(LOG, encode(record, repr))


class Log(Level):
    def __init__(self) -> None:
        super().__init__("info")
        self.debug, self.info, self.warn, self.error = map(Level, ("debug", "info", "warn", "error"))
        self.warning = self.warn


def emit(value: object) -> None:
    """Sends a value to the caller at once."""
    channel.write(EMIT, encode(value))
