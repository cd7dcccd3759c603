"""Turns a script, as models write them, into code. Every line keeps its number."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

from .channel import SCRIPT

VALUE = "__value__"
"""The global in which the code leaves the script's value, which may still have to be awaited."""

_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,})[\w ]*\n(.*?)^[ \t]*\1[ \t]*$", re.DOTALL | re.MULTILINE)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def build(source: str) -> CodeType:
    """With await at its top level, evaluating the code gives a coroutine."""
    body = _parse(source.removeprefix("\ufeff").replace("\r\n", "\n")).body
    last = body[-1] if body else None
    if isinstance(last, ast.Expr):
        body[-1] = _keep(last.value, last)
    elif isinstance(last, (ast.FunctionDef, ast.AsyncFunctionDef)) and _is_entry(last, body):
        body.append(_keep(_call(last), last))
    # A script with no await runs outside the event loop, so that it may call asyncio.run. But a task needs the loop.
    for at, statement in enumerate(body):
        if any(isinstance(node, ast.Attribute) and node.attr == "create_task" for node in _own_nodes([statement])):
            body[at:at] = ast.parse("await __import__('asyncio').sleep(0)").body
            break
    if any(isinstance(node, ast.Return) for node in _own_nodes(body)):
        body = _as_function(body)
    return _compile(body)


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source, SCRIPT)
    except SyntaxError:
        # Only now, since a string in a script that parses may hold a fence of its own.
        fenced = _FENCED.search(source)
        if not fenced:
            raise
    return ast.parse("\n" * source.count("\n", 0, fenced.start(2)) + fenced[2], SCRIPT)


def _compile(body: list[ast.stmt]) -> CodeType:
    module = ast.fix_missing_locations(ast.Module(body, []))
    code: CodeType = compile(module, SCRIPT, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return code


def _keep(value: ast.expr, at: ast.stmt) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(VALUE, ast.Store())], value), at)


def _is_entry(function: ast.FunctionDef | ast.AsyncFunctionDef, body: list[ast.stmt]) -> bool:
    """A function that ends a script can never have been called: it is meant to be, if it is main or all there is."""
    return function.name == "main" or all(isinstance(node, (ast.Import, ast.ImportFrom)) for node in body[:-1])


def _call(function: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.expr:
    wants_args = len(function.args.args) > len(function.args.defaults)
    return ast.Call(ast.Name(function.name, ast.Load()), [ast.Name("args", ast.Load())] if wants_args else [], [])


def _own_nodes(nodes: list[Any]) -> Iterator[ast.AST]:
    """Those that run in the script's own scope."""
    stack = list(nodes)
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, _SCOPES):
            stack.extend(ast.iter_child_nodes(node))


def _as_function(body: list[ast.stmt]) -> list[ast.stmt]:
    """Makes `return` legal, while the script's names stay global."""
    futures: list[ast.stmt] = [node for node in body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    awaits = False
    for node in _own_nodes(body):
        awaits |= isinstance(node, (ast.Await, ast.AsyncFor, ast.AsyncWith)) or isinstance(node, ast.comprehension) and bool(node.is_async)
        if isinstance(node, ast.AnnAssign):
            node.simple = 0  # or else its name could not be global
    function: Any = ast.parse(f"{'async ' if awaits else ''}def __script__(): return globals().get({VALUE!r})").body[0]
    function.body[:0] = [node for node in body if node not in futures]
    code = next(const for const in _compile([*futures, function]).co_consts if isinstance(const, CodeType))
    if names := [name for name in (*code.co_varnames, *code.co_cellvars) if name.isidentifier()]:
        function.body.insert(0, ast.Global(names))
    return [*futures, function, _keep(_call(function), function)]
