"""Hostile loads: what one tenant can do to the others with its own tokens and default settings."""

import base64
import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

from . import data
from .bench import Bench
from .programs import require, started, wait_until
from .servers.mudguard import Mudguard

TENANT = "noisy"
ROWS = 400_000
SCHEMA = f"{data.orders(ROWS)} {data.events()}"
SLOW = f"{data.series(100_000)} SELECT count(*) FROM c"  # about 13 ms
INSERT = data.INSERT.format(1)


class Hostile:
    """The tenant, and the ways in which it loads the server. They last until it is closed."""

    def __init__(self, bench: Bench, mgd: Mudguard, stack: ExitStack) -> None:
        self.bench, self.mgd, self.stack = bench, mgd, stack
        self.token = mgd.mgctl("token create", "--tenant", TENANT).strip()
        self.headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}

    def repeat(
        self, clients: int, line: str, body: object = None, depth: int = 1, **headers: str
    ) -> None:
        """Each client sends the request again as soon as it has any answer."""
        content = b"" if body is None else json.dumps(body, separators=(",", ":")).encode()
        fields = self.headers | {"Host": "localhost", "Content-Length": str(len(content))} | headers
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        path = self.bench.new_directory() / "request"
        path.write_bytes(f"{line} HTTP/1.1\r\n{head}\r\n".encode() + content)
        pester = self.bench.native("pester")
        process = self.stack.enter_context(started(pester, self.mgd.port, clients, depth, path))
        self.stack.callback(lambda: require(process.poll() is None, f"the load {line} ended"))
        require(process.stdout and process.stdout.readline(), f"the load {line} got no answer")

    def query(self, clients: int, sql: str, **options: object) -> None:
        self.repeat(clients, "POST /sql", dict(options, sql=sql))

    def leave_running(self, count: int, sql: str, session: str | None = None) -> None:
        before = len(self.live())
        for _ in range(count):
            self.send(self.stack.enter_context(self.mgd.connect()), "/sql", {"sql": sql}, session)
        wait_until(lambda: len(self.live()) >= before + min(count, 8), "the queries to arrive", 10)

    def live(self) -> list[Any]:
        with self.mgd.connect() as connection:
            connection.request("GET", "/queries", headers=self.headers)
            return list(json.load(self.mgd.receive(connection)))

    def send(self, to: HTTPConnection, path: str, body: object, session: str | None = None) -> None:
        headers = {**self.headers, **({"X-Session-ID": session} if session else {})}
        to.request("POST", path, json.dumps(body), headers)

    def post(self, path: str, body: object, session: str | None = None) -> Any:
        """The answer's JSON; None for a refusal."""
        with self.mgd.connect() as connection:
            self.send(connection, path, body, session)
            response = connection.getresponse()
            return json.loads(response.read()) if response.status == 200 else None

    def session(self, *statements: str, **options: object) -> str | None:
        """A new session that has run these, if the server allowed one."""
        if (opened := self.post("/sessions", {})) is None:
            return None
        for sql in statements:
            self.post("/sql", dict(options, sql=sql), opened["session_id"])
        return str(opened["session_id"])

    def loop(self, threads: int, step: Callable[[], object]) -> None:
        done = threading.Event()

        def go_on() -> None:
            while not done.is_set():
                step()

        pool = self.stack.enter_context(ThreadPoolExecutor(threads))
        for future in [pool.submit(go_on) for _ in range(threads)]:
            self.stack.callback(future.result)
        self.stack.callback(done.set)


def writers_let_go_at_once(hostile: Hostile) -> None:
    holder = hostile.session("BEGIN IMMEDIATE")
    hostile.leave_running(20, f"{INSERT}; {data.ENDLESS}")
    hostile.post("/sql", {"sql": "COMMIT"}, holder)


def lists_of_a_full_queue(hostile: Hostile) -> None:
    hostile.leave_running(500, data.ENDLESS)
    hostile.repeat(500, "GET /queries")


def bodies_of_a_million_keys(hostile: Hostile) -> None:
    keys: dict[str, object] = dict.fromkeys(map(str, range(10**6)))
    hostile.repeat(2, "POST /sql", dict(keys, sql="SELECT 1"))


def writes_behind_a_snapshot(hostile: Hostile) -> None:
    hostile.session("BEGIN DEFERRED", "SELECT count(*) FROM events")
    hostile.query(4, "INSERT INTO events(note) VALUES (zeroblob(100000))")


def writers_behind_a_transaction(hostile: Hostile) -> None:
    holder = hostile.session("BEGIN IMMEDIATE")
    hostile.loop(1, lambda: hostile.post("/sql", {"sql": SLOW}, holder))
    hostile.leave_running(100, INSERT)


def many_tables(hostile: Hostile) -> None:
    tables = "".join(f"CREATE TABLE t{i}(a, b, c UNIQUE);" for i in range(1000))
    require(hostile.post("/sql", {"sql": tables, "atomic": True}) is not None, "no tables")
    hostile.query(16, "SELECT 1")


def many_owners(hostile: Hostile) -> None:
    for i in range(100):
        token = hostile.mgd.mgctl("token create", "--tenant", TENANT, "--name", f"agent{i}").strip()
        connection = hostile.stack.enter_context(hostile.mgd.connect())
        headers = hostile.headers | {"Authorization": f"Bearer {token}"}
        connection.request("POST", "/sql", json.dumps({"sql": data.STUCK}), headers)


def callers_that_hang_up(hostile: Hostile) -> None:
    def burst() -> None:
        with ExitStack() as stack:
            for _ in range(100):
                connection = stack.enter_context(hostile.mgd.connect())
                hostile.send(connection, "/sql", {"sql": data.STUCK})
            time.sleep(0.02)

    hostile.loop(1, burst)


def two_tenants(hostile: Hostile) -> None:
    hostile.mgd.create_tenants(["second"])
    token = hostile.mgd.mgctl("token create", "--tenant", "second").strip()
    hostile.query(16, SLOW)
    hostile.repeat(16, "POST /sql", {"sql": "SELECT 1"}, Authorization=f"Bearer {token}")


def wrong_passwords(hostile: Hostile) -> None:
    pair = base64.b64encode(b"someone:wrong").decode()
    hostile.repeat(16, "POST /sql", {"sql": "SELECT 1"}, Authorization=f"Basic {pair}")


@dataclass(frozen=True)
class Load:
    start: Callable[[Hostile], None]
    postgres: str | None = None  # what 16 clients send there, if it can take this load
    reconnects: bool = False


def in_sessions(threads: int, *statements: str, **options: object) -> Load:
    """Session after session, each left open."""
    return Load(lambda h: h.loop(threads, lambda: h.session(*statements, **options)))


def queries(clients: int, sql: str, postgres: str | None = None, **options: object) -> Load:
    return Load(lambda h: h.query(clients, sql, **options), postgres)


ORDERS = "SELECT * FROM orders"
LOADS = {
    "tiny queries": queries(16, "SELECT 1", "SELECT 1"),
    "13 ms queries": queries(16, SLOW, SLOW),
    "endless queries": Load(
        lambda h: h.leave_running(16, data.ENDLESS),
        "SELECT count(*) FROM (SELECT generate_series(1, 1e15::int8)) s",
    ),
    "stuck functions that time out": queries(16, data.STUCK, timeout_ms=5),
    "stuck functions in new sessions": in_sessions(4, data.STUCK, timeout_ms=20),
    "stuck functions of 100 owners": Load(many_owners),
    "callers that hang up": Load(callers_that_hang_up),
    "two tenants at once": Load(two_tenants),
    "writers let go at once": Load(writers_let_go_at_once),
    "lists of a full queue": Load(lists_of_a_full_queue),
    "bodies of a million keys": Load(bodies_of_a_million_keys),
    "large caches in sessions": in_sessions(
        2, "PRAGMA cache_size = -240000", "SELECT max(email) FROM orders"
    ),
    "kept cursors": queries(4, ORDERS, pagination={"projection": ["id"], "page_size_rows": 10}),
    "temporary tables in sessions": in_sessions(2, f"CREATE TEMP TABLE copy AS {ORDERS}"),
    "rewrites that roll back": queries(
        2, rewrite := "BEGIN; UPDATE orders SET price = price + 1; ROLLBACK", rewrite
    ),
    "writes behind a snapshot": Load(writes_behind_a_snapshot),
    "writers behind a transaction": Load(writers_behind_a_transaction),
    "durable inserts": queries(16, INSERT, INSERT),
    "large results": queries(4, ORDERS, ORDERS),
    "large values": queries(8, "SELECT length(hex(zeroblob(60000000)))"),
    "a schema of many tables": Load(many_tables),
    "a connection for each query": Load(
        lambda h: h.repeat(16, "POST /sql", {"sql": "SELECT 1"}, Connection="close"),
        "SELECT 1",
        reconnects=True,
    ),
    "pipelined bad requests": Load(lambda h: h.repeat(16, "POST /sql", {"sql": 1}, depth=100)),
    "statuses of an unknown id": Load(lambda h: h.repeat(64, f"GET /queries/{'7' * 32}")),
    "wrong passwords": Load(wrong_passwords),
}


@contextmanager
def running(bench: Bench, mgd: Mudguard, load: Load) -> Iterator[None]:
    with ExitStack() as stack:
        load.start(Hostile(bench, mgd, stack))
        yield
