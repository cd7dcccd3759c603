"""The script API for Python. Each name in __all__ is also a script's global."""

from .calls import batch, call, describe, get_prompt, read_resource, search, tools
from .channel import ToolError
from .output import Log, emit
from .storage import Artifacts, Input, State
from .values import text
from .web import fetch

args: list[str] = []
env: dict[str, str] = {}
"""Only what --env gave."""
artifact = Artifacts()
input = Input()
log = Log()
state = State()

__all__ = [
    "ToolError", "args", "artifact", "batch", "call", "describe", "emit", "env", "fetch", "get_prompt",
    "input", "log", "read_resource", "search", "state", "text", "tools",
]  # fmt: skip
