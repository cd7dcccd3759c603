"""The broker's socket: the frames of isolate/wire, and requests with their replies."""

from __future__ import annotations

import asyncio
import json
import os
import select
import struct
import sys
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from types import FrameType
from typing import Any, NoReturn, TypeVar

READY, REQUEST, STDOUT, STDERR, LOG, EMIT, DONE = range(1, 8)
REPLY_BYTES = 18
SCRIPT = "script.py"
"""The file name under which a script is compiled."""

_SOCKET = 3
_HEADER = struct.Struct(">BIII")

T = TypeVar("T")
Head = dict[str, Any]


class ToolError(Exception):
    """Raised when a tool reports an error, a call is denied, or a server is lost."""

    def __init__(self, message: str = "", kind: str = "tool", server: str = "", tool: str = "") -> None:
        super().__init__(message)
        self.message, self.kind, self.server, self.tool = message, kind, server, tool
        self.raw: Any = None
        self.request: int | None = None
        self.line = 0


def _script_line() -> int:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename != SCRIPT:
        frame = frame.f_back
    return frame.f_lineno if frame else 0


class Pending(Coroutine[Any, Any, T]):
    """A request that is under way. It is sent whether or not it is awaited, and fits wherever a coroutine does."""

    def __init__(self, head: Head, body: bytes, read: Callable[[Any], T]) -> None:
        self._head, self._body, self._read = head, body, read
        self._line = _script_line()
        self._outcome: tuple[T] | Exception | None = None
        self._waiters: list[asyncio.Future[None]] = []
        self._steps = self.__await__()

    def __await__(self) -> Generator[Any, None, T]:
        if self._outcome is None:
            loop = asyncio.get_running_loop()
            channel.watch(loop)
            self._waiters.append(loop.create_future())
            yield from self._waiters[-1].__await__()
        return self.result()

    def result(self) -> T:
        """Blocks for the reply."""
        while self._outcome is None:
            channel.receive()
        if isinstance(self._outcome, Exception):
            channel.unseen.pop(self, None)
            raise self._outcome
        return self._outcome[0]

    def send(self, value: None) -> Any:
        return self._steps.send(value)

    def throw(self, *error: Any) -> Any:
        return self._steps.throw(*error)

    def close(self) -> None:
        self._steps.close()

    def __repr__(self) -> str:
        return "<call: missing await>"

    def _misused(self, *_: object) -> NoReturn:
        raise TypeError("missing await: this is a call that has not finished; put await before it")

    __getitem__ = __iter__ = __len__ = __contains__ = _misused

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"missing await: this is a call that has not finished, and it has no {name!r}; put await before it")


class Channel:
    """Reads nothing ahead, so it can serve any event loop that a script starts, or none."""

    def __init__(self) -> None:
        self.concurrency = 1
        self.unseen: dict[Pending[Any], Exception] = {}
        """Failures that the script has not been shown."""
        self._queued: deque[Pending[Any]] = deque()
        self._sent: dict[int, Pending[Any]] = {}
        self._last_id = 0
        self._watcher: asyncio.AbstractEventLoop | None = None
        self._writing = threading.RLock()

    def write(self, kind: int, body: bytes = b"", head: Head | None = None, request: int = 0) -> None:
        encoded = json.dumps({key: value for key, value in head.items() if value is not None}).encode() if head else b""
        rest = memoryview(_HEADER.pack(kind, request, len(encoded), len(body)) + encoded + body)
        with self._writing:
            while rest:
                rest = rest[os.write(_SOCKET, rest) :]

    def read(self) -> tuple[int, Head, str | bytes]:
        kind, request, head_size, body_size = _HEADER.unpack(self._take(_HEADER.size))
        head, body = json.loads(self._take(head_size) or b"{}"), self._take(body_size)
        return request, head, bytes(body) if kind == REPLY_BYTES else body.decode(errors="replace")

    def _take(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = os.readv(_SOCKET, [rest])
            if not count:
                os._exit(1)
            rest = rest[count:]
        return data

    def request(self, head: Head, body: bytes, read: Callable[[Any], T]) -> Pending[T]:
        pending = Pending(head, body, read)
        self._queued.append(pending)
        self._send_queued()
        return pending

    def request_now(self, head: Head) -> Any:
        """Blocks for the reply. Its id is 0, and it does not count against concurrency."""
        self.write(REQUEST, head=head)
        while True:
            request, reply, body = self.read()
            if request:
                self._settle(request, reply, body)
            elif "error" in reply:
                raise LookupError(reply["error"]["message"])
            else:
                return json.loads(body)

    def receive(self) -> None:
        self._settle(*self.read())

    def drain(self) -> None:
        while self._sent:
            self.receive()

    def watch(self, loop: asyncio.AbstractEventLoop) -> None:
        if loop is not self._watcher:
            self._watcher = loop
            loop.add_reader(_SOCKET, self._on_readable)

    def _on_readable(self) -> None:
        # A blocking helper may have taken the frame since the loop saw it.
        if select.select([_SOCKET], [], [], 0)[0]:
            self.receive()

    def _send_queued(self) -> None:
        with self._writing:
            while self._queued and len(self._sent) < self.concurrency:
                self._last_id += 1
                pending = self._sent[self._last_id] = self._queued.popleft()
                self.write(REQUEST, pending._body, pending._head, self._last_id)
                pending._body = b""

    def _settle(self, request: int, reply: Head, body: str | bytes) -> None:
        pending = self._sent.pop(request)
        if failure := reply.get("error"):
            error = ToolError(failure["message"], failure["kind"], failure.get("server", ""), failure.get("tool", ""))
            error.raw, error.request, error.line = json.loads(body) if body else None, request, pending._line
            pending._outcome = error
            # A call whose waiters all gave up, as after a timeout, has been dealt with.
            if not pending._waiters:
                self.unseen[pending] = error
        else:
            pending._outcome = (pending._read(body),)
        for waiter in pending._waiters:
            if not waiter.done():
                waiter.set_result(None)
        self._send_queued()


channel = Channel()
