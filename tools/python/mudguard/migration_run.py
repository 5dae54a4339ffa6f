"""Following a run of migrations to its end, on this thread or in a task."""

from __future__ import annotations

import inspect
import json
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, cast

from . import aio
from .errors import error_for
from .lib import native
from .migrations import (
    Backfill,
    MigrateOptions,
    MigrationContext,
    MigrationProgress,
    Progress,
    Report,
    Source,
    TenantDone,
    prepare,
)

WAIT_MS = 50  # between looks at Python's signals
PROGRESS_S = 1.0
INTERRUPTED = "it was interrupted"


def _parsed(event: native.Event) -> Any:
    return json.loads(event["json"] or "null")


class Run:
    """The run waits for an answer to each of its calls, also after a cancel."""

    def __init__(
        self,
        handle: native.Handle,
        action: int,
        source: Source,
        on_tenant: Progress | None,
        options: MigrateOptions,
    ) -> None:
        self._handle, self._action = handle, action
        self._listed, self._given = prepare(source, options)
        self._on_tenant, self._on_progress = on_tenant, options.get("on_progress")
        self._finished, self._failed, self._progress_due = 0, 0, time.monotonic() + PROGRESS_S
        self._run: native.Run
        self._started = self._cancelled = False
        self._unanswered: list[native.Handle] = []
        self._cause: Exception | None = None

    def _start(self) -> None:
        self._run = native.migrate_start(self._handle, self._action, **self._given)
        self._started = True
        if self._cancelled:
            self._cancel()

    def _cancel(self) -> None:
        self._cancelled = True
        if self._started:
            native.migrate_cancel(self._run)

    def _fail_unanswered(self) -> None:
        for session in self._unanswered:
            native.migrate_resume(session, INTERRUPTED)
        self._unanswered.clear()

    def _next(self, wait_ms: int) -> native.Event | None:
        """The next call, or the end. It deals with the other events itself."""
        self._fail_unanswered()
        event = native.migrate_next(self._run, wait_ms, self._unanswered)
        done = event if event and event["kind"] == native.MIGRATE_TENANT else None
        if not self._cancelled and not (event and event["kind"] == native.MIGRATE_DONE):
            self._tell(done)
        return None if done else event

    def _tell(self, done: native.Event | None) -> None:
        if done is not None:
            self._finished, self._failed = done["finished"], done["failed"]
            if self._on_tenant:
                counts = self._finished, self._failed, done["total"]
                self._on_tenant(TenantDone(_parsed(done), *counts))
        if self._on_progress and (done or time.monotonic() >= self._progress_due):
            self._progress_due = time.monotonic() + PROGRESS_S
            total = native.migrate_total(self._run)
            backfills = tuple(Backfill(*each) for each in native.migrate_backfills(self._run))
            self._on_progress(MigrationProgress(self._finished, self._failed, total, backfills))

    async def _next_async(self) -> native.Event | None:
        self._fail_unanswered()
        await aio.readable(native.migrate_fd(self._run), PROGRESS_S)
        return self._next(0)

    @contextmanager
    def _answering(self, call: native.Event) -> Iterator[Callable[[], object]]:
        """Gives the migration's function. What the block raises fails that tenant."""
        up = cast(Callable[[MigrationContext], object], self._listed[call["index"]].up)
        failure = None
        try:
            yield lambda: up(MigrationContext(call))
        except Exception as error:
            self._cause = self._cause or error
            text = f"{type(error).__name__}: {error}".replace("\0", " ")
            failure = text.encode(errors="replace").decode()
        native.migrate_resume(call["session"], failure)

    def _call(self, call: native.Event) -> None:
        with self._answering(call) as up:
            if isinstance(answer := up(), Awaitable):  # or it would be recorded without having run
                if isinstance(answer, Coroutine):
                    answer.close()
                raise TypeError("a migration's function must not be async, except in migrate_async")

    async def _call_async(self, call: native.Event) -> None:
        with self._answering(call) as up:
            if inspect.iscoroutinefunction(self._listed[call["index"]].up):
                answer = up()
            else:
                answer = await aio.in_thread(up, self._cancel)
            if isinstance(answer, Awaitable):
                await answer

    def _report(self, done: native.Event) -> Report:
        report: Report = _parsed(done)
        if done["outcome"][0] == "ok":
            return report
        error = error_for(done["outcome"])
        error.report = report
        raise error from self._cause

    def follow(self) -> Report:
        try:
            self._start()
            while not (event := self._next(WAIT_MS)) or event["kind"] != native.MIGRATE_DONE:
                if event:
                    self._call(event)
        except BaseException as interruption:
            self._cancel()
            while self._started:
                if (event := self._next(WAIT_MS)) and event["kind"] == native.MIGRATE_DONE:
                    vars(interruption)["report"] = _parsed(event)
                    break
            raise
        return self._report(event)

    async def follow_async(self) -> Report:
        try:
            await aio.in_thread(self._start, self._cancel)  # it reads the files
            while not (event := await self._next_async()) or event["kind"] != native.MIGRATE_DONE:
                if event:
                    await self._call_async(event)
        except BaseException as interruption:
            self._cancel()
            while self._started and not isinstance(interruption, GeneratorExit):
                if (event := await self._next_async()) and event["kind"] == native.MIGRATE_DONE:
                    vars(interruption)["report"] = _parsed(event)
                    break
            raise
        return self._report(event)
