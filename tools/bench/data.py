"""The tables and queries, which are the same for every server."""

import sqlite3
from contextlib import closing
from pathlib import Path

# These four are also in native/measure.h.
FIRST_KEY = 1_000_000
KEY_COUNT = 100_000
KEY_MARK = "#######"
VALUE_OFFSET = 10_000_000
VALUE_MARK = f"1{KEY_MARK}"
FLEET_ROWS = 1000  # of each tenant in a fleet

READ = "SELECT v FROM items WHERE id = {}"
INSERT = "INSERT INTO events(item, note) VALUES ({}, 'ordered')"
ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c"
# It spends minutes in one call of instr(), where only killing the worker stops it.
STUCK = "SELECT instr(hex(zeroblob(750000)), hex(zeroblob(375000)) || 'b')"


def series(count: int) -> str:
    """A table c of the numbers n from 0, in SQL that both engines take."""
    return f"WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n < {count - 1})"


def events(serial: str = "INTEGER") -> str:
    return f"CREATE TABLE events(id {serial} PRIMARY KEY, item INTEGER, note TEXT);"


def items(count: int = KEY_COUNT) -> str:
    return f"""
        CREATE TABLE items(id INTEGER PRIMARY KEY, v INTEGER, name TEXT);
        {series(count)} INSERT INTO items
            SELECT {FIRST_KEY} + n, {FIRST_KEY + VALUE_OFFSET} + n, 'item ' || n FROM c;"""


def wide(count: int = KEY_COUNT) -> str:
    """An application's schema: the items, and 100 tables of 8 columns with two indexes each."""
    return items(count) + "".join(
        f"""CREATE TABLE t{i}(id INTEGER PRIMARY KEY, owner INTEGER NOT NULL, name TEXT,
                amount REAL, status TEXT DEFAULT 'new', note TEXT, created TEXT, updated TEXT);
            CREATE INDEX t{i}_owner ON t{i}(owner); CREATE INDEX t{i}_name ON t{i}(name);"""
        for i in range(100)
    )


def orders(count: int) -> str:
    """Five columns. Each row's parent is another row, far from it."""
    return f"""
        CREATE TABLE orders(id INTEGER PRIMARY KEY, parent INTEGER, price REAL, name TEXT,
            email TEXT);
        {series(count)} INSERT INTO orders
            SELECT n, n * 2654435761 % {count}, CAST(n AS BIGINT) * 40503 % 1000003 / 100.0,
                'customer ' || n, 'user' || n || '@example.com' FROM c;"""


def create(path: Path, script: str) -> Path:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"BEGIN; {script} COMMIT; PRAGMA journal_mode = WAL;")
    return path
