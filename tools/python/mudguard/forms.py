"""A kind of query is written once, as a method that builds its request. These make its forms."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from .lib import native
from .query import Convert, Query, run

T = TypeVar("T")
P = ParamSpec("P")
S = TypeVar("S", bound="Sender")
Value = int | float | str | bytes | bytearray | memoryview | None
Params = Sequence[Value] | Mapping[str, Value] | None
# What makes the answer; then the action, the format, the SQL, its parameters and the options.
Request = tuple[Convert[T], int, int, str | None, Params, Mapping[str, object]]


class Sender:
    _timeout_ms: int | None = None  # of queries that give none

    def __init__(self, handle: native.Handle) -> None:
        self._handle = handle

    def _new(self, blocks: bool, request: Request[Any]) -> native.Query:
        _, action, form, sql, params, options = request
        if self._timeout_ms is not None and options.get("timeout_ms") is None:
            options = {**options, "timeout_ms": self._timeout_ms}
        return native.query(self._handle, blocks, action, form, sql, params, **options)


def blocking(build: Callable[Concatenate[S, P], Request[T]]) -> Callable[Concatenate[S, P], T]:
    @wraps(build)
    def method(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        request = build(self, *args, **kwargs)
        return run(self._new(True, request), request[0])

    return method


def started(plain: Callable[Concatenate[S, P], T]) -> Callable[Concatenate[S, P], Query[T]]:
    """The `start_` form of a blocking method."""
    build = inspect.unwrap(plain)

    @wraps(build)
    def method(self: S, /, *args: P.args, **kwargs: P.kwargs) -> Query[T]:
        request = build(self, *args, **kwargs)
        query = self._new(False, request)
        native.query_start(query)
        return Query(query, request[0])

    return method


def awaited(
    plain: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    """The `_async` form of a blocking method."""
    start = started(plain)

    @wraps(plain)
    async def method(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await start(self, *args, **kwargs)

    return method
