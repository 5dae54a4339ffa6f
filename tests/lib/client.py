"""HTTP calls for tests written in Python. Every response is held against conformance.py."""

import http.client
import json
import os
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import conformance

# Never ends, gives no row, and reaches the worker's periodic check.
ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c"


def new_id():
    return os.urandom(16).hex()


def wait_until(condition, seconds=30):
    """Returns the first true value of condition()."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "gave up waiting"
        time.sleep(0.002)
    return value


def in_parallel(*functions):
    """Runs each in a thread of its own, and returns their results."""
    with ThreadPoolExecutor(len(functions)) as pool:
        return [future.result() for future in [pool.submit(f) for f in functions]]


def open_file(tenant="default"):
    """The tenant's file through plain SQLite. Read-only, so it never checkpoints."""
    path = f"{os.environ['DATA']}/tenants/{tenant}/db.sqlite"
    return closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True, timeout=10))


def file_rows(sql, tenant="default"):
    with open_file(tenant) as db:
        return db.execute(sql).fetchall()


class Client:
    """One connection to the fixture's mgd, for one thread; by default as the admin.

    Calls return a conformance.Exchange, which has status, body, json and header(name).
    send() and receive() are the two halves of call(), for acting while a query runs.
    """

    def __init__(self, token=None, tenant=None, session=None):
        address = os.environ["URL"].removeprefix("http://")
        self.connection = http.client.HTTPConnection(address, timeout=100)
        self.prefix = f"/t/{tenant}" if tenant else ""
        self.headers = {"Authorization": f"Bearer {token or os.environ['ADMIN_TOKEN']}"}
        if session:
            self.headers["X-Session-ID"] = session
        self.pending = None

    def send(self, method, path, body=b"", headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **self.headers, **(headers or {})}
        self.connection.request(method, self.prefix + path, data, headers)
        self.pending = (method, self.prefix + path, headers.items(), data)

    def receive(self):
        response = self.connection.getresponse()
        exchange = conformance.Exchange(
            *self.pending, response.status, response.getheaders(), response.read()
        )
        conformance.check(exchange)
        return exchange

    def call(self, method, path, body=b"", headers=None):
        self.send(method, path, body, headers)
        return self.receive()

    def close(self):
        self.connection.close()

    def start(self, sql, **options):
        """Sends a query and returns its id; receive() gives the answer."""
        body = {"sql": sql, "query_id": new_id(), **options}
        self.send("POST", "/sql", body)
        return body["query_id"]

    def sql(self, sql, **options):
        self.start(sql, **options)
        return self.receive()

    def rows(self, sql, **options):
        """The JSON body of a query that must succeed."""
        answer = self.sql(sql, **options)
        assert answer.status == 200, answer
        return answer.json

    def scalar(self, sql, **options):
        return next(iter(self.rows(sql, **options)[0].values()))

    def status(self, query_id):
        return self.call("GET", f"/queries/{query_id}").json

    def cancel(self, query_id):
        return self.call("POST", f"/queries/{query_id}/cancel").json

    def live_queries(self):
        return {query["query_id"]: query for query in self.call("GET", "/queries").json}

    def wait_for_state(self, query_id, *states):
        def status_in_state():
            status = self.status(query_id)
            return status.get("state") in states and status

        return wait_until(status_in_state)

    def open_session(self):
        """From here on, this client's calls belong to a new session. Returns its id."""
        answer = self.call("POST", "/sessions")
        assert answer.status == 200, answer
        self.headers["X-Session-ID"] = answer.json["session_id"]
        return answer.json["session_id"]
