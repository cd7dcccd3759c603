"""One run, from the script's arrival to its report."""

from __future__ import annotations

import asyncio
import builtins
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Awaitable
from types import CodeType, ModuleType
from typing import Any, NoReturn
from weakref import WeakSet

import mcpx

from . import source
from .calls import namespaces, python_name
from .channel import DONE, READY, SCRIPT, STDERR, STDOUT, Head, ToolError, channel
from .output import Stream
from .values import encode

# The broker refuses a head of 64KiB, and JSON spells a character in as many as 12 bytes.
_MAX_MESSAGE = 5000


def serve() -> NoReturn:
    """All that can be done before a script arrives is done before the container is ready."""
    here = sys.path[0]
    streams = Stream(STDOUT, 1, f"{here}/stdout"), Stream(STDERR, 2, f"{here}/stderr")
    sys.stdout, sys.stderr = (stream.text() for stream in streams)
    runner = Runner()
    channel.write(READY)
    _, given, script = channel.read()
    head: Head
    try:
        head, value = {"exit": 0}, runner.run(source.build(str(script)), _globals(given))
    except SystemExit as stop:
        if stop.code is not None and not isinstance(stop.code, int):
            print(stop.code, file=sys.stderr)
        head, value = {"exit": stop.code & 255 if isinstance(stop.code, int) else int(stop.code is not None)}, b""
    except BaseException as error:
        head, value = {"error": _report(error)}, b""
    for stream in streams:
        stream.forward()
    channel.write(DONE, value, head)
    while True:
        threading.Event().wait()


def _globals(given: Head) -> dict[str, Any]:
    channel.concurrency = given["concurrency"]
    mcpx.args.extend(given["args"] or [])
    mcpx.env.update(given["env"] or {})
    namespaces.extend(given["namespaces"] or [])
    sys.argv[:] = [SCRIPT, *mcpx.args]
    os.environ.clear()
    os.environ.update(mcpx.env)
    module = sys.modules["__main__"] = ModuleType("__main__")
    names = vars(module)
    names.update({python_name(ns): mcpx.tools[ns] for ns in namespaces if not hasattr(builtins, ns)})
    names.update({name: getattr(mcpx, name) for name in mcpx.__all__}, exit=sys.exit, quit=sys.exit)
    return names


class Runner:
    """Runs an event loop only while something is awaited, so that a script may start its own with asyncio.run."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda _, context: self._unhandled.append(context.get("exception")))
        self._loop.set_task_factory(self._new_task)
        self._unhandled: list[BaseException | None] = []
        self._tasks: WeakSet[asyncio.Task[Any]] = WeakSet()
        asyncio.set_event_loop(self._loop)

    def _new_task(self, loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
        self._tasks.add(task := asyncio.Task(work, loop=loop, **options))
        return task

    def run(self, code: CodeType, names: dict[str, Any]) -> bytes:
        self._settle(eval(code, names))
        value = self._settle(names.get(source.VALUE))
        # With no value, the tasks that the script left running are awaited too.
        while value is None and (tasks := asyncio.all_tasks(self._loop)):
            self._settle(asyncio.wait(tasks))
        encoded = b"" if value is None else encode(value, self._settle)
        channel.drain()
        # asyncio reports a failure that nobody looked at only when its task is collected, and marks it so until then.
        self._unhandled += [task.exception() for task in self._tasks if getattr(task, "_log_traceback", False)]
        for error in (*channel.unseen.values(), *self._unhandled):
            if error:
                raise error
        return encoded

    def _settle(self, value: Any) -> Any:
        async def wait(awaitable: Awaitable[Any]) -> Any:
            return await awaitable

        while inspect.isawaitable(value):
            value = self._loop.run_until_complete(wait(value))
        return value


def _report(error: BaseException) -> Head:
    while len(inner := getattr(error, "exceptions", [])) == 1:  # a task group's only failure
        error = inner[0]
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == SCRIPT]
    report: Head = {"name": type(error).__name__, "message": str(error)[:_MAX_MESSAGE]}
    if isinstance(error, SyntaxError) and error.filename == SCRIPT:
        return {"name": "SyntaxError", "message": error.msg, "stack": [[error.lineno or 1, max(error.offset or 1, 1)]], "syntax": True}
    if isinstance(error, ToolError) and error.request:
        report["request"] = error.request
        lines += [error.line] if error.line and error.line not in lines else []
    elif isinstance(error, ModuleNotFoundError):
        report["message"] += "; a container has only the standard library, and the packages in its --image"
    return {**report, "stack": [[line, 1] for line in reversed(lines[-10:])]}
