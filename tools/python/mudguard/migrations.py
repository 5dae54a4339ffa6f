"""Migrations from a directory, or from a list given in code."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, Unpack

from .lib import native
from .options import checked
from .statements import Statements


class MigrationContext(Statements):
    """A callback's queries, which commit together with its ledger row."""

    def __init__(self, call: native.Event) -> None:
        super().__init__(call["session"])
        self.tenant, self._timeout_ms = call["tenant"], call["timeout_ms"]
        self.first, self.last = call["first"], call["last"]  # a backfill's rowids, both included


@dataclass(frozen=True)
class Migration:
    version: int | str
    name: str
    up: str | Callable[[MigrationContext], object]
    """SQL as in a file, or a function. For `migrate_async`, the function may be async."""
    batch: str | None = None
    """A table: the function is called once for each range of its rowids, `first` to `last`."""


@dataclass(frozen=True)
class TenantDone:
    entry: dict[str, Any]
    """The tenant's entry in the report."""
    finished: int
    failed: int
    total: int


@dataclass(frozen=True)
class Backfill:
    tenant: str | None
    file: str
    rows: int
    share: float
    """Of the span of the table's rowids, from 0 to 1."""


@dataclass(frozen=True)
class MigrationProgress:
    """Counts of tenants, and the backfills that are under way."""

    finished: int
    failed: int
    total: int
    backfills: tuple[Backfill, ...] = ()


class MigrateOptions(TypedDict, total=False):
    tenants: Sequence[str] | None  # names and globs; by default the handle's own
    to: int | str | None
    timeout_ms: float | None  # for each statement that has none of its own
    jobs: int | None
    canary: int | None
    max_failures: int | None
    dry_run: bool
    placeholders: Mapping[str, str] | None
    accept_changed: Sequence[int | str] | None
    allow_out_of_order: bool
    allow_missing: bool
    from_tool: str | None  # baseline: whose ledger to read
    on_progress: Callable[[MigrationProgress], object] | None  # after each tenant, and each second


Source = str | os.PathLike[str] | Iterable[Migration]
Progress = Callable[[TenantDone], object]
Report = dict[str, Any]


def _entry(migration: Migration) -> tuple[str, str, str | None]:
    version, name, up = str(migration.version), migration.name, migration.up
    if not callable(up) and not isinstance(up, str):
        raise TypeError(f"the up of migration {version} must be SQL or a function")
    if migration.batch is None:
        return version, name, None if callable(up) else up
    if not callable(up):
        raise TypeError(f"migration {version} is SQL, so its batch is a marker: -- mg:batch TABLE")
    return version, name, "mg:batch " + migration.batch


def prepare(source: Source, options: MigrateOptions) -> tuple[list[Migration], dict[str, object]]:
    """The list, if it is one, and the options as libmg takes them."""
    given = dict(checked(options, MigrateOptions, "on_tenant"))
    given.pop("on_progress", None)
    given["placeholders"] = [f"{k}={v}" for k, v in (options.get("placeholders") or {}).items()]
    if (tenants := options.get("tenants")) is not None and not isinstance(tenants, str):
        given["tenants"] = tenants = list(tenants)
        if not tenants:  # libmg would take that for the handle's own
            raise ValueError("tenants is empty")
    if (versions := options.get("accept_changed")) and not isinstance(versions, str):
        given["accept_changed"] = [str(version) for version in versions]
    if (to := options.get("to")) is not None:
        given["to"] = str(to)
    if isinstance(source, str | os.PathLike):
        return [], {**given, "directory": os.fspath(source)}
    listed = list(source)
    given["migrations"] = [_entry(migration) for migration in listed]
    # Callbacks take turns, and a waiting one's transaction would time out.
    if options.get("jobs") is None and any(callable(m.up) for m in listed):
        given["jobs"] = 1
    return listed, given


def check_migrations(source: Source, **options: Unpack[MigrateOptions]) -> None:
    """Reads and checks them as a run would, with no server."""
    native.migrate_start(None, native.MIGRATE_UP, **prepare(source, options)[1])


def new_migration(directory: str | os.PathLike[str], name: str) -> Path:
    """Makes the next file, in the directory's own layout."""
    return Path(native.migrate_new(os.fspath(directory), name))
