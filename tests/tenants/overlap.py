"""Administrative requests that overlap one another, and callers' writes."""

import os
import sqlite3
import subprocess
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

from client import Client, in_parallel, wait_until


def create_and_set():
    statuses = []

    def create(name):
        statuses.append(Client().call("POST", "/admin/tenants", {"name": name}).status)

    in_parallel(*(partial(create, f"t{i % 6}") for i in range(24)))
    assert sorted(statuses) == [201] * 6 + [409] * 18, statuses

    def change(key, value):
        answer = Client().call("PATCH", "/admin/tenants/t0", {"settings": {key: value}})
        assert answer.status == 200, answer

    wanted = {"max_queued": 3, "max_running": 2, "max_timeout": "1s", "foreign_keys": "off"}
    in_parallel(*(partial(change, *pair) for pair in wanted.items()))
    assert Client().call("GET", "/admin/tenants/t0").json["overrides"] == wanted


def tenant(verb, *arguments):
    subprocess.run(["mgctl", "tenant", verb, os.environ["DATA"], *arguments], check=True)


def beside(write, work):
    """Calls write() again and again while work() runs. Returns how often."""
    stop, count = threading.Event(), [0]

    def writer():
        while not stop.is_set():
            write()
            count[0] += 1

    def worker():
        try:
            wait_until(lambda: count[0] > 0)
            work()
        finally:
            stop.set()

    in_parallel(writer, worker)
    return count[0]


ACCOUNTS = """
    CREATE TABLE accounts(id INTEGER PRIMARY KEY, cents, padding);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
    INSERT INTO accounts SELECT i, 100, zeroblob(3000) FROM n;
"""
# It touches pages all over the file, and a copy that holds part of it has the wrong sum.
TRANSFER = """
    BEGIN IMMEDIATE;
    UPDATE accounts SET cents = cents - 1 WHERE id % 20 = 1;
    UPDATE accounts SET cents = cents + 10 WHERE id = 200;
    COMMIT;
"""


def upkeep_beside_writes(directory):
    client = Client()
    client.rows(ACCOUNTS)

    def upkeep():
        for i in range(3):
            copy = Path(directory, f"copy{i}")
            tenant("backup", "default", copy)
            with closing(sqlite3.connect(copy)) as db:
                assert db.execute("SELECT sum(cents) FROM accounts").fetchone() == (20000,)
            tenant("vacuum", "default")
            tenant("check", "default")

    transfers = beside(lambda: client.rows(TRANSFER), upkeep)
    assert client.scalar("SELECT cents FROM accounts WHERE id = 200") == 100 + 10 * transfers


def import_beside_writer(directory, mode):
    path = Path(directory, f"{mode}.db")
    db = sqlite3.connect(path, timeout=30, check_same_thread=False)
    db.executescript(
        f"PRAGMA journal_mode={mode}; PRAGMA synchronous=OFF; PRAGMA wal_autocheckpoint=30;"
        + ACCOUNTS
    )

    def imports():
        seen = 0
        for i in range(6):
            tenant("import", f"{mode}{i}", path)
            client = Client(tenant=f"{mode}{i}")
            assert client.scalar("SELECT sum(cents) FROM accounts") == 20000
            before, seen = seen, client.scalar("SELECT cents FROM accounts WHERE id = 200")
            assert seen >= max(before, 110)

    beside(lambda: db.executescript(TRANSFER), imports)
    db.close()
