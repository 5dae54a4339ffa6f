"""Migrations from a directory, or from a list given in code."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack

from .errors import error_for
from .lib import native
from .statements import Params, Statements

WAIT_MS = 50  # between looks at Python's signals


class MigrationContext(Statements):
    """A callback's queries, which commit together with its ledger row."""

    def __init__(self, session: native.Handle, tenant: str | None, timeout_ms: int) -> None:
        super().__init__(session)
        self.tenant, self._timeout_ms = tenant, timeout_ms

    def _new(
        self,
        blocking: bool,
        action: int,
        form: int,
        sql: str | None,
        params: Params,
        options: Mapping[str, object],
    ) -> native.Query:
        if options.get("timeout_ms") is None:
            options = {**options, "timeout_ms": self._timeout_ms}
        return super()._new(blocking, action, form, sql, params, options)


@dataclass(frozen=True)
class Migration:
    version: int | str
    name: str
    up: str | Callable[[MigrationContext], object]
    """SQL as in a file, or a function."""


@dataclass(frozen=True)
class TenantDone:
    entry: dict[str, Any]
    """The tenant's entry in the report."""
    finished: int
    failed: int
    total: int


class MigrateOptions(TypedDict, total=False):
    tenants: Sequence[str] | None  # names and globs; by default the handle's own
    to: int | str | None
    timeout_ms: float | None  # for each statement that has none of its own
    jobs: int | None
    canary: int | None
    max_failures: int | None
    dry_run: bool
    placeholders: Mapping[str, str]
    accept_changed: Sequence[str] | None
    allow_out_of_order: bool
    allow_missing: bool
    from_tool: str | None  # baseline: whose ledger to read


Source = str | os.PathLike[str] | Iterable[Migration]
Progress = Callable[[TenantDone], object]
Report = dict[str, Any]


def _prepare(source: Source, options: MigrateOptions) -> tuple[list[Migration], dict[str, object]]:
    given: dict[str, object] = dict(options)
    given["placeholders"] = [f"{k}={v}" for k, v in options.get("placeholders", {}).items()]
    if (to := options.get("to")) is not None:
        given["to"] = str(to)
    if isinstance(source, str | os.PathLike):
        return [], {**given, "directory": os.fspath(source)}
    listed = list(source)
    given["migrations"] = [
        (str(m.version), m.name, None if callable(m.up) else m.up) for m in listed
    ]
    # Callbacks take turns on this thread, and a waiting one's transaction would time out.
    if options.get("jobs") is None and any(callable(m.up) for m in listed):
        given["jobs"] = 1
    return listed, given


class _Run:
    def __init__(self, run: native.Run, listed: list[Migration]) -> None:
        self.run, self.listed = run, listed
        self.cause: Exception | None = None

    def call(self, event: native.Event) -> None:
        up, failure = self.listed[event["index"]].up, "it was interrupted"
        try:
            if not callable(up):
                raise TypeError("a migration's up is SQL or a function")
            answer = up(MigrationContext(event["session"], event["tenant"], event["timeout_ms"]))
            if isinstance(answer, Awaitable):  # or it would be recorded without having run
                raise TypeError("a migration's function must not be async")
            failure = ""
        except Exception as error:
            self.cause = self.cause or error
            text = f"{type(error).__name__}: {error}".replace("\0", " ")
            failure = text.encode(errors="replace").decode()
        except BaseException:
            native.migrate_cancel(self.run)
            raise
        finally:
            native.migrate_resume(event["session"], failure or None)

    def follow(self, on_tenant: Progress | None, cancelled: bool = False) -> native.Event:
        while True:
            if (event := native.migrate_next(self.run, WAIT_MS)) is None:
                continue
            if event["kind"] == native.MIGRATE_DONE:
                return event
            if event["kind"] == native.MIGRATE_TENANT:
                if on_tenant:
                    counts = event["finished"], event["failed"], event["total"]
                    on_tenant(TenantDone(_parsed(event), *counts))
            elif cancelled:
                native.migrate_resume(event["session"], "it was interrupted")
            else:
                self.call(event)


def _parsed(event: native.Event) -> Any:
    return json.loads(event["json"] or "null")


def run(
    handle: native.Handle,
    action: int,
    source: Source,
    on_tenant: Progress | None,
    options: MigrateOptions,
) -> Report:
    listed, given = _prepare(source, options)
    running = _Run(native.migrate_start(handle, action, **given), listed)
    try:
        done = running.follow(on_tenant)
    except BaseException as interruption:
        native.migrate_cancel(running.run)
        vars(interruption)["report"] = _parsed(running.follow(None, cancelled=True))
        raise
    report: Report = _parsed(done)
    if done["outcome"][0] == "ok":
        return report
    error = error_for(done["outcome"])
    error.report = report
    raise error from running.cause


def check_migrations(source: Source, **options: Unpack[MigrateOptions]) -> None:
    """Reads and checks them as a run would, with no server."""
    native.migrate_start(None, native.MIGRATE_UP, **_prepare(source, options)[1])


def new_migration(directory: str | os.PathLike[str], name: str) -> Path:
    """Makes the next file, in the directory's own layout."""
    return Path(native.migrate_new(os.fspath(directory), name))
