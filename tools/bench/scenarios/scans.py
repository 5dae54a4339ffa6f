"""Long queries: what the checks and the sandbox cost a scan or a join."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from .. import data
from ..bench import Bench
from ..servers.mudguard import Mudguard

QUERIES = {
    "scan": """SELECT sum(length(printf('%s <%s> %.2f', upper(name), email, price)) + parent % 7)
        FROM orders WHERE replace(email, 'user', name) NOT LIKE '%77%'""",
    "join": """SELECT sum(length(p.email)) FROM orders o JOIN orders p ON p.id = o.parent
        WHERE o.id % 2 = 0""",
}


def compare(bench: Bench, mgd: Mudguard, path: Path, name: str) -> None:
    sql = QUERIES[name]
    contenders: dict[str, Callable[[], float]] = {
        "SQLite": lambda: bench.fetch(path, sql)["ms"],
        "Mudguard": partial(mgd.time_answer, "orders", sql, bench.fetch(path, sql)["sum"]),
    }
    # The target is close to the noise, so it takes more runs.
    times = bench.report.chart(f"A {name}", "ms", bench.sample(contenders, 2 * bench.repeats - 1))
    bench.report.ratio(
        f"{name}, time against SQLite's", times["Mudguard"], times["SQLite"], "at most", 1.02
    )


def run(bench: Bench) -> None:
    path = bench.database(data.orders(bench.large_rows))
    with bench.mudguard() as mgd:
        mgd.add_tenant("orders", path)
        for name in QUERIES:
            compare(bench, mgd, path, name)
