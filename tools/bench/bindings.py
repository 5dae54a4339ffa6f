"""What the scenarios of the bindings share. A binding brings a program with three commands:

    point DATA TENANT COUNT   COUNT point queries, as in native/point.c; prints their median in ms
    rows DATA TENANT          reads the orders through the binding; prints "MS SUM"
    peer FILE                 the same, through the language's usual SQLite driver

SUM is that of the columns id and parent.
"""

from collections.abc import Sequence

from . import data
from .bench import KEPT, Bench
from .programs import Timing, Word, require, run

ROWS = 100_000
LIBMG = "Mudguard, libmg"


def measure(bench: Bench, language: str, program: Sequence[Word], peer: str | None) -> None:
    """The peer is the usual driver's name, or None if it is not installed."""
    ours, count = f"Mudguard, {language}", 500 if bench.quick else 5000
    orders = bench.database(data.orders(ROWS))
    expected_sum = bench.fetch(orders, "SELECT * FROM orders")["sum"]

    def read_ms(*arguments: Word) -> float:
        elapsed_ms, total = map(float, run(*program, *arguments).split())
        require(total == expected_sum, f"{language} read wrong values")
        return elapsed_ms

    # A fork for each query would hide the binding in its noise.
    with bench.mudguard(queries_per_worker=KEPT) as mgd:
        mgd.add_tenant("items", bench.database(data.items()))
        mgd.add_tenant("orders", orders)
        point: list[Word] = [mgd.directory, "items", count]
        runs = bench.sample(
            {
                LIBMG: lambda: Timing.parse(run(bench.native("point"), *point)).median_ms * 1000,
                ours: lambda: float(run(*program, "point", *point)) * 1000,
            },
            bench.repeats * 3,
        )
        runs["Added"] = [b - a for a, b in zip(runs[LIBMG], runs[ours], strict=True)]
        points = bench.report.chart("A point query, median", "µs", runs)
        reads = bench.compare(
            f"{ROWS:,} five-column rows",
            "ms",
            {
                peer or "": (lambda: read_ms("peer", orders)) if peer else None,
                ours: lambda: read_ms("rows", mgd.directory, "orders"),
            },
        )
    bench.report.target("added to a point query", points["Added"], "under", 100)
    bench.report.ratio(
        "time against the usual driver", reads[ours], reads.get(peer or ""), "at most", 2
    )
