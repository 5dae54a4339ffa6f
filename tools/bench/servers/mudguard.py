"""mgd as it ships: sandbox and receipts on, and a bearer token on every request."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any

from .. import data
from ..programs import PATIENCE_S, Failure, Mix, Word, Workload, require, run
from .process import name_of, serving

CREATORS = 32


class Mudguard:
    def __init__(self, build: Path, directory: Path, pid: int, port: int, start_ms: float) -> None:
        self.build, self.directory, self.pid, self.port = build, directory, pid, port
        self.start_ms = start_ms
        self.token = self.mgctl("token create", "--all-tenants").strip()
        self.headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}

    def mgctl(self, command: str, *arguments: Word) -> str:
        return run(self.build / "bin/mgctl", *command.split(), self.directory, *arguments)

    def add_tenant(self, name: str, database: Path, **settings: Word) -> None:
        self.mgctl("tenant import", name, database)
        if settings:
            self.mgctl("tenant set", name, *(f"{key}={value}" for key, value in settings.items()))

    def admin_headers(self) -> dict[str, str]:
        token = (self.directory / "admin.token").read_text().strip()
        return {**self.headers, "Authorization": f"Bearer {token}"}

    def create_tenants(self, names: list[str]) -> None:
        """Empty ones, many at a time, so that they share syncs."""
        headers = self.admin_headers()

        def create(some: list[str]) -> None:
            with self.connect() as connection:
                for name in some:
                    body = json.dumps({"name": name}).encode()
                    connection.request("POST", "/admin/tenants", body, headers)
                    self.receive(connection).read()

        with ThreadPoolExecutor(CREATORS) as pool:
            list(pool.map(create, (names[i::CREATORS] for i in range(CREATORS))))

    def children(self, name: str | None = None) -> set[int]:
        """The fork server, the templates and the workers; or only those with that name."""
        lists = Path(f"/proc/{self.pid}/task").glob("*/children")
        pids = {int(pid) for path in lists for pid in path.read_text().split()}
        return {pid for pid in pids if name is None or name_of(pid) == name}

    def metric(self, *names: str) -> float:
        """The sum of those."""
        with self.connect() as connection:
            connection.request("GET", "/metrics", headers=self.admin_headers())
            rows = (line.split() for line in self.receive(connection).read().decode().splitlines())
        return sum(float(row[1]) for row in rows if row[0].removeprefix("mudguard_") in names)

    def connect(self) -> closing[HTTPConnection]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        connection.connect()
        return closing(connection)

    def send(self, connection: HTTPConnection, tenant: str, sql: str, **options: object) -> None:
        """Starts a query. The option "session" becomes its header."""
        headers = dict(self.headers)
        if session := options.pop("session", None):
            headers["X-Session-ID"] = str(session)
        body = json.dumps({"sql": sql, **options}).encode()
        connection.request("POST", f"/t/{tenant}/sql", body, headers)

    @staticmethod
    def receive(connection: HTTPConnection) -> HTTPResponse:
        response = connection.getresponse()
        if response.status not in (200, 201, 202):
            raise Failure(f"mgd answered {response.status}: {response.read().decode()}")
        return response

    def call(self, method: str, path: str) -> Any:
        with self.connect() as connection:
            connection.request(method, path, headers=self.headers)
            return json.loads(self.receive(connection).read() or "null")

    def discard(self, tenant: str, sql: str, **options: object) -> int:
        """Reads a whole result without keeping it, and returns its size."""
        room = bytearray(1 << 18)
        with self.connect() as connection:
            self.send(connection, tenant, sql, **options)
            response = self.receive(connection)
            return sum(iter(lambda: response.readinto(room), 0))

    def timed(self, tenant: str, sql: str) -> tuple[Any, float]:
        """A query's first value, and the milliseconds that it took on an open connection."""
        with self.connect() as connection:
            start = time.perf_counter()
            self.send(connection, tenant, sql)
            body = self.receive(connection).read()
            elapsed_ms = (time.perf_counter() - start) * 1000
        return next(iter(json.loads(body)[0].values())), elapsed_ms

    def time_answer(self, tenant: str, sql: str, expected: object) -> float:
        value, elapsed_ms = self.timed(tenant, sql)
        require(value == expected, f"{sql} gave {value}, not {expected}")
        return elapsed_ms

    def workload(self, tenants: list[str], sql: str, answer: str) -> Workload:
        """The SQL's one parameter is a random key."""
        body = f'{{"sql":{json.dumps(sql)},"params":[{data.KEY_MARK}]}}'
        return self.posts(tenants, "/sql", body, answer)

    def posts(self, tenants: list[str], path: str, body: str, answer: str) -> Workload:
        headers = {"Host": "localhost", **self.headers, "Content-Length": len(body)}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        requests = [f"POST /t/{tenant}{path} HTTP/1.1\r\n{head}\r\n{body}" for tenant in tenants]
        return Workload(self.port, requests, answer)

    def reads(self, *tenants: str) -> Workload:
        return self.workload(list(tenants), data.READ.format("?"), f'[{{"v":{data.VALUE_MARK}}}]')

    def inserts(self, *tenants: str) -> Workload:
        return self.workload(list(tenants), data.INSERT.format("?"), "X-Mudguard-Epoch")

    def mixed(self, mix: Mix) -> Workload:
        writes = self.inserts(Mix.NAME)
        options = ("--mix", str(mix), writes.answer, *writes.requests)
        return replace(self.reads(Mix.NAME), options=options)


@contextmanager
def serve(
    build: Path,
    directory: Path,
    settings: Mapping[str, Word],
    launcher: Sequence[Word] = (),
    options: Sequence[Word] = (),
) -> Iterator[Mudguard]:
    command: list[Word] = [*launcher, build / "bin/mgd", directory, "--listen", "127.0.0.1:0"]
    command += options
    for key, value in settings.items():
        command += ["--set", f"{key}={value}"]
    log, start = directory.with_suffix(".log"), time.perf_counter()
    with serving(command, log, r"ready url=http://127.0.0.1:(\d+)\s") as (process, ready):
        start_ms = (time.perf_counter() - start) * 1000
        yield Mudguard(build, directory, process.pid, int(ready[1]), start_ms)
