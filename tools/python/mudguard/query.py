"""A query's life: run here, started on a thread of libmg's, or streamed."""

from __future__ import annotations

import io
import os
import select
from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic, TypeVar

from . import aio
from .errors import Error
from .lib import native
from .results import Receipt, Status, as_dicts, as_receipt, as_status, keys_of

LONGEST_POLL_S = 2**31 // 1000
SLICE_VALUES = 32_768  # a few milliseconds of work
T = TypeVar("T")
Convert = Callable[["native.Result"], T]


def _receipt_of(query: native.Query) -> Receipt | None:
    outcome = native.query_wait(query, 0)
    return outcome and as_status(outcome).receipt


def _give_up(interruption: BaseException, query: native.Query) -> None:
    """KeyboardInterrupt and its like must not hide a write that stands, or that could commit."""
    if isinstance(interruption, Error):
        return
    native.query_give_up(query)
    receipt = vars(interruption)["receipt"] = _receipt_of(query)
    if receipt is None or receipt.committed is not False:
        verdict = "committed" if receipt and receipt.committed else "may have committed"
        interruption.add_note(f"Query {native.query_id(query)} {verdict}.")


def _make_rows(
    query: native.Query, raw: native.Result, convert: Convert[T], late: bool
) -> Iterator[None]:
    """Fills in the tables. Between slices, signal handlers, threads and tasks have their turn.

    A result that was ready before it was asked for is converted without regard to its deadline.
    """
    budget = SLICE_VALUES
    for index, (columns, _, rows, _, _) in enumerate(raw[1]):
        keys = keys_of(columns) if convert is as_dicts else None
        while (budget := budget - native.query_rows(query, index, rows, keys, budget)) <= 0:
            yield
            if not late:
                native.query_check_wanted(query)
            budget = SLICE_VALUES


def run(
    query: native.Query,
    convert: Convert[T],
    fetch: Callable[[native.Query], native.Result] = native.query_run,
    late: bool = False,
) -> T:
    try:
        raw = fetch(query)
        for _ in _make_rows(query, raw, convert, late):
            pass
        return convert(raw)
    except BaseException as interruption:
        _give_up(interruption, query)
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
            if not (late := self.done()):
                self.wait()
        except BaseException as interruption:
            self._stop(interruption)
            raise
        return run(self._query, self._convert, native.query_result, late)

    def _stop(self, interruption: BaseException) -> None:
        try:
            self.interrupt()
            self.wait()
        finally:
            _give_up(interruption, self._query)

    def cancel(self) -> str | None:
        """Returns the server's answer, such as "accepted". Only the result says how it ended."""
        return as_status(native.query_cancel(self._query)).receipt.cancel_outcome

    def interrupt(self) -> None:
        """Cancels without waiting for the server's answer."""
        native.query_interrupt(self._query)

    def status(self) -> Status:
        return as_status(native.query_status(self._query))

    async def _result_async(self) -> T:
        late = self.done()
        try:
            await aio.readable(self.fileno())
        except BaseException as interruption:
            self.interrupt()
            try:
                if not isinstance(interruption, GeneratorExit):
                    await aio.readable(self.fileno())
            finally:
                _give_up(interruption, self._query)
            raise
        try:
            raw = native.query_result(self._query)
            for _ in _make_rows(self._query, raw, self._convert, late):
                await aio.pause()
            return self._convert(raw)
        except BaseException as interruption:
            _give_up(interruption, self._query)
            raise

    def __await__(self) -> Generator[Any, None, T]:
        return self._result_async().__await__()


class _Socket(io.RawIOBase):
    def __init__(self, fd: int, query: Query[Receipt]) -> None:
        self._fd, self._query = fd, query

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = os.readv(self._fd, [buffer])
        except BaseException as interruption:
            self._query._stop(interruption)
            raise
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
