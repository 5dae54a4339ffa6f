"""A query's life: run here, started on a thread of libmg's, or streamed."""

from __future__ import annotations

import io
import os
import select
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from .errors import Error
from .lib import native
from .results import Receipt, Status, as_receipt, as_status

LONGEST_POLL_S = 2**31 // 1000
T = TypeVar("T")
Convert = Callable[["native.Result"], T]


def _receipt_of(query: native.Query) -> Receipt | None:
    outcome = native.query_wait(query, 0)
    return outcome and as_status(outcome).receipt


def _attach_receipt(interruption: BaseException, query: native.Query) -> None:
    """KeyboardInterrupt and its like must not hide that a write stands."""
    receipt = vars(interruption)["receipt"] = _receipt_of(query)
    if receipt is None or receipt.committed is not False:
        verdict = "committed" if receipt and receipt.committed else "may have committed"
        interruption.add_note(f"Query {native.query_id(query)} {verdict}.")


def run(query: native.Query, convert: Convert[T]) -> T:
    try:
        return convert(native.query_run(query))
    except Error:
        raise
    except BaseException as interruption:
        _attach_receipt(interruption, query)
        raise


class Query(Generic[T]):
    """A running query, for any thread. Awaiting it gives its result; dropping it cancels it."""

    def __init__(self, query: native.Query, convert: Convert[T]) -> None:
        self._query, self._convert = query, convert

    @property
    def query_id(self) -> str:
        return native.query_id(self._query)

    @property
    def receipt(self) -> Receipt | None:
        """None until it has ended."""
        return _receipt_of(self._query)

    def done(self) -> bool:
        return self.receipt is not None

    def fileno(self) -> int:
        """A descriptor that is readable once it has ended."""
        return native.query_fd(self._query)

    def wait(self, timeout: float | None = None) -> bool:
        """Whether it ended within that many seconds. It goes on either way."""
        poller = select.poll()
        poller.register(self, select.POLLIN)
        if timeout is None or timeout > LONGEST_POLL_S:
            return bool(poller.poll())
        return bool(poller.poll(max(timeout, 0) * 1000))

    def result(self) -> T:
        """Waits for it. Ctrl-C cancels it, and waits for the outcome before it is raised."""
        try:
            if not self.done():
                self.wait()
        except BaseException as interruption:
            try:
                self.interrupt()
                self.wait()
            finally:
                _attach_receipt(interruption, self._query)
            raise
        return run(self._query, self._convert)

    def cancel(self) -> str | None:
        """Returns the server's answer, such as "accepted". Only the result says how it ended."""
        return as_status(native.query_cancel(self._query)).receipt.cancel_outcome

    def interrupt(self) -> None:
        """Cancels without waiting for the server's answer."""
        native.query_interrupt(self._query)

    def status(self) -> Status:
        return as_status(native.query_status(self._query))

    async def _ended(self) -> None:
        import asyncio  # here, since it takes longer to import than all the rest

        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        fd = os.dup(self.fileno())  # a loop has one reader for each descriptor
        try:
            loop.add_reader(fd, ended.set)
            await ended.wait()
        finally:
            loop.remove_reader(fd)
            os.close(fd)

    async def _result_async(self) -> T:
        try:
            await self._ended()
        except BaseException as interruption:
            self.interrupt()
            try:
                if not isinstance(interruption, GeneratorExit):
                    await self._ended()
            finally:
                _attach_receipt(interruption, self._query)
            raise
        return run(self._query, self._convert)

    def __await__(self) -> Generator[Any, None, T]:
        return self._result_async().__await__()


class _Socket(io.RawIOBase):
    def __init__(self, fd: int, query: Query[Receipt]) -> None:
        self._fd, self._query = fd, query

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.readv(self._fd, [buffer])
        if count == 0 and len(buffer) > 0:
            self._query.result()  # a stream that failed also just ends
        return count

    def close(self) -> None:
        if not self.closed:
            super().close()
            os.close(self._fd)


class Stream(io.BufferedReader):
    """An Arrow IPC stream as it arrives. A read raises the query's error; closing cancels it."""

    def __init__(self, query: native.Query) -> None:
        self.query = Query(query, as_receipt)
        if (fd := native.query_stream(query)) == -1:
            self.query.result()
        super().__init__(_Socket(fd, self.query))
