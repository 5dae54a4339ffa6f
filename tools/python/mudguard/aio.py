"""Waiting under asyncio, which is imported only on use: it takes longer than all the rest."""

from __future__ import annotations

import contextvars
import os
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def pause() -> None:
    import asyncio

    await asyncio.sleep(0)


async def readable(fd: int, timeout: float | None = None) -> None:
    """Returns once it is, or after that many seconds."""
    import asyncio

    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    fd = os.dup(fd)  # a loop has one reader for each descriptor
    timer = None if timeout is None else loop.call_later(timeout, woken.set)
    try:
        loop.add_reader(fd, woken.set)
        await woken.wait()
    finally:
        if timer:
            timer.cancel()
        loop.remove_reader(fd)
        os.close(fd)


async def in_thread(work: Callable[[], T], stop: Callable[[], object] = lambda: None) -> T:
    """If the task is cancelled, this calls `stop`, and waits for the work before it raises."""
    import asyncio

    context = contextvars.copy_context()
    future = asyncio.get_running_loop().run_in_executor(None, lambda: context.run(work))
    try:
        await asyncio.wait([future])
    except asyncio.CancelledError:
        stop()
        future.add_done_callback(asyncio.Future.exception)  # or asyncio would log it
        await asyncio.wait([future])
        raise
    return future.result()
