"""PostgreSQL with its default, durable settings, and neither TLS nor GSS."""

import math
import os
import pwd
import re
import secrets
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .. import data
from ..programs import Timing, Word, require, run, started, wait_until
from .process import serving

KEY = f"\\set id random({data.FIRST_KEY}, {data.FIRST_KEY + data.KEY_COUNT - 1})\n"
INSERTS = f"{KEY}{data.INSERT.format(':id')};\n"
READS = f"""{KEY}{data.READ.format(":id")} \\gset
\\if :v != :id + {data.VALUE_OFFSET}
SELECT wrong_answer;
\\endif
"""


class Postgres:
    def __init__(self, prefix: Path, directory: Path, port: int, password: str, cores: int) -> None:
        self.bin, self.directory, self.port, self.cores = prefix / "bin", directory, port, cores
        self.environment = {
            "PGHOST": "127.0.0.1",
            "PGPORT": str(port),
            "PGUSER": "postgres",
            "PGPASSWORD": password,
            "PGSSLMODE": "disable",
            "PGGSSENCMODE": "disable",
        }

    def _psql(self, sql: str, database: str) -> list[Word]:
        return [self.bin / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, database]

    def sql(self, sql: str, database: str = "postgres") -> str:
        return run(*self._psql(sql, database), env=self.environment)

    def script(self, text: str, database: str = "postgres") -> None:
        """Each statement commits by itself."""
        with tempfile.TemporaryFile("w+") as file:
            file.write(text)
            file.seek(0)
            command = (self.bin / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", database)
            run(*command, stdin=file, env=self.environment)

    def set_syncs(self, on: bool) -> None:
        """Off only while a large scenario is set up."""
        value = "on" if on else "off"
        self.script(f"ALTER SYSTEM SET fsync = {value}; SELECT pg_reload_conf();")
        wait_until(lambda: self.sql("SHOW fsync").strip() == value, "PostgreSQL to reload")

    def create(self, database: str, script: str) -> None:
        self.sql(f"CREATE DATABASE {database}")
        for sql in (script, "VACUUM ANALYZE", "CHECKPOINT"):
            self.sql(sql, database)

    def pgbench(self, database: str, script: str, seconds: int, *options: Word) -> Timing:
        """With 16 clients, unless the options say otherwise. It reports no percentiles."""
        (path := self.directory / "script.sql").write_text(script)
        command: list[Word] = [self.bin / "pgbench", "-n", "-f", path, "-T", seconds, "-c", 16]
        output = run(*command, "-j", self.cores, *options, database, env=self.environment)
        count, rate = re.findall(r"(?:actually processed:|^tps =) ([\d.]+)", output, re.MULTILINE)
        return Timing(int(count), float(rate), math.nan, math.nan)

    @contextmanager
    def loaded(self, database: str, script: str, reconnects: bool) -> Iterator[None]:
        """Has 16 clients send the script again and again."""
        others = f"FROM pg_stat_activity WHERE datname = '{database}'"
        (path := self.directory / "load.sql").write_text(script)
        command: list[Word] = [self.bin / "pgbench", "-n", "-f", path, "-T", 600, "-c", 16]
        options = ["-C"] if reconnects else []
        with ExitStack() as stack:
            stack.callback(self.sql, f"SELECT pg_terminate_backend(pid, 10000) {others}")
            load = stack.enter_context(started(*command, *options, database, env=self.environment))
            wait_until(lambda: int(self.sql(f"SELECT count(*) {others}")), "the load to start")
            yield
            require(load.poll() is None, "the load on PostgreSQL ended")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def as_unprivileged(directory: Path) -> dict[str, Any]:
    """How to start a server that refuses root, in a folder that then becomes its own."""
    options: dict[str, Any] = {"cwd": directory, "env": {"LC_ALL": "C"}}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        for path in (directory, *directory.iterdir()):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return options


@contextmanager
def serve(
    prefix: Path, directory: Path, cores: int, settings: Mapping[str, Word], launcher: list[Word]
) -> Iterator[Postgres]:
    password, port = secrets.token_hex(16), free_port()
    (directory / "password").write_text(password)
    options = as_unprivileged(directory)
    if os.geteuid() == 0:
        # Another user may be unable to reach the checkout.
        if not (copy := directory.parent / "postgres").exists():
            shutil.copytree(prefix, copy, symlinks=True)
        prefix = copy
    # One round of hashing, so that a password adds next to nothing to a new connection.
    login = ["-U", "postgres", "--pwfile=password", "-A", "scram-sha-256", "-cscram_iterations=1"]
    run(prefix / "bin/initdb", "--no-sync", *login, "data", **options)
    command: list[Word] = [prefix / "bin/postgres", "-D", "data", "-h", "127.0.0.1", "-p", port]
    command += [f"--{key}={value}" for key, value in settings.items()]
    ready = "ready to accept connections"
    with serving([*launcher, *command, "-k", ""], directory / "log", ready, **options) as (
        process,
        _,
    ):
        try:
            yield Postgres(prefix, directory, port, password, cores)
        finally:
            process.send_signal(signal.SIGINT)  # SIGTERM would wait for running queries
