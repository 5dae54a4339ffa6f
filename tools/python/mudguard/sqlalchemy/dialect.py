"""SQLAlchemy's SQLite dialect, on Mudguard's DB-API."""

from __future__ import annotations

from typing import Any, cast

from sqlalchemy import URL, engine
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler, SQLiteDialect, SQLiteExecutionContext

from .. import dbapi
from ..database import Database
from ..options import OpenOptions, checked
from .connection import Connection
from .url import parse


def _own(connection: engine.Connection) -> Connection:
    return cast(Connection, connection.connection.dbapi_connection)


class _Compiler(SQLiteCompiler):
    locks = False

    def for_update_clause(self, select: Any, **options: Any) -> str:
        self.locks = True
        return ""


class _ExecutionContext(SQLiteExecutionContext):
    def pre_exec(self) -> None:
        if isinstance(self.compiled, _Compiler) and self.compiled.locks:
            _own(self.root_connection).take_write_turn()


class MudguardDialect(SQLiteDialect):
    """Its name stays "sqlite", so that all that is written for that dialect applies."""

    driver = "mudguard"
    statement_compiler = _Compiler
    execution_ctx_cls = _ExecutionContext
    supports_statement_cache = True
    supports_sane_rowcount_returning = True
    returns_native_bytes = True

    def __init__(self, **options: Any) -> None:
        # Given the module, the base class would ask it for SQLite's version, which is the server's.
        module = options.pop("dbapi", None)
        super().__init__(**options)
        self.dbapi = module

    @classmethod
    def import_dbapi(cls) -> Any:
        return dbapi

    def create_connect_args(self, url: URL) -> tuple[list[str], dict[str, Any]]:
        target, options = parse(url)
        return [target], options

    def connect(self, *target: Any, **options: Any) -> Any:
        checked(options, OpenOptions)
        with dbapi._translated():
            return Connection(Database(*target, **options))

    def _get_server_version_info(self, connection: engine.Connection) -> tuple[int, ...]:
        version: str = connection.exec_driver_sql("SELECT sqlite_version()").scalar_one()
        return tuple(map(int, version.split(".")))

    def get_isolation_level_values(self, connection: Any) -> list[Any]:
        return ["READ COMMITTED", "SERIALIZABLE", "AUTOCOMMIT"]

    def get_isolation_level(self, connection: Any) -> Any:
        return "SERIALIZABLE" if connection.serializable else "READ COMMITTED"

    def set_isolation_level(self, connection: Any, level: str) -> None:
        connection.autocommit = level == "AUTOCOMMIT"
        if level != "AUTOCOMMIT":
            connection.serializable = level == "SERIALIZABLE"

    def detect_autocommit_setting(self, connection: Any) -> bool:
        return bool(connection.autocommit)

    def do_savepoint(self, connection: engine.Connection, name: str) -> None:
        # Outside a transaction, releasing the savepoint would commit.
        _own(connection).take_write_turn()
        super().do_savepoint(connection, name)  # type: ignore[no-untyped-call]

    def is_disconnect(self, error: Exception, connection: Any, cursor: Any) -> bool:
        """Only once it is closed: a connection replaces a session that the server has ended."""
        return getattr(connection, "_closed", False)

    def get_table_names(self, *arguments: Any, **options: Any) -> list[str]:
        """Without Litestream's, which no tenant may read or drop."""
        names = super().get_table_names(*arguments, **options)  # type: ignore[no-untyped-call]
        return [name for name in names if not name.startswith("_litestream_")]
