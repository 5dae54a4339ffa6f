"""The Python package's side of bindings.py."""

import random
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable

from mudguard import Database
from mudguard.results import Row

from . import data
from .programs import require

WARM_UP = 500  # as in native/point.c


def point(db: Database, count: int) -> None:
    sql, times = data.READ.format("?"), []
    for _ in range(WARM_UP + count):
        key = data.FIRST_KEY + random.randrange(data.KEY_COUNT)
        start = time.perf_counter()
        value = db.sql(sql, [key]).rows[0][0]
        times.append(time.perf_counter() - start)
        require(value == key + data.VALUE_OFFSET, "a wrong answer")
    print(statistics.median(times[WARM_UP:]) * 1000)


def rows(fetch: Callable[[str], list[Row]]) -> None:
    fetch("SELECT 1 FROM orders LIMIT 1")
    start = time.perf_counter()
    orders = fetch("SELECT * FROM orders")
    print((time.perf_counter() - start) * 1000, sum(order[0] + order[1] for order in orders))


def main(command: str, target: str, tenant: str = "", count: str = "") -> None:
    if command == "peer":
        connection = sqlite3.connect(target)
        return rows(lambda sql: connection.execute(sql).fetchall())
    with Database(target, tenant=tenant) as db:
        if command == "point":
            point(db, int(count))
        else:
            rows(lambda sql: db.sql(sql).rows)


main(*sys.argv[1:])
